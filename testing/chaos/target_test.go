package chaos

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/issuer/satoken"
	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/kube/secret"
)

func (r *run) laterOperation() operation { return operations[1+r.random.IntN(len(operations)-1)] }

// loseLedgers deletes or damages those of the named sources.
func (r *run) loseLedgers(sources ...string) {
	for _, object := range r.marked(r.prefix) {
		ledger, isLedger := record.DecodeLedger(&object)
		switch {
		case !isLedger || !slices.Contains(sources, ledger.Source.Name):
		case r.random.IntN(2) == 0:
			require.NoError(r.t, r.Delete(r.ctx, &object))
		default:
			damage := fmt.Sprintf(`{"metadata": {"annotations": {%q: "{"}}}`, record.AnnotationState)
			require.NoError(r.t, r.Patch(r.ctx, &object, client.RawPatch(types.MergePatchType, []byte(damage))))
		}
	}
}

// lostLedgers replaces the accounts and the anchors in this cluster. The outputs of the Access and of the remote access have to keep their tokens.
func lostLedgers(r *run) {
	r.under(r.laterOperation(), func(ask func()) {
		r.awaitQuiet(300 * time.Millisecond)
		r.checker.doom(r.ctx, r.prefix+"local", r.prefix+"invitation")
		r.checker.doomLogins(r.prefix + "own")
		r.kill()
		r.loseLedgers(r.names()...)
		ask()
		r.start()
	})
}

// swappedKubeconfig puts one for another server in the place of the first. That server says what the target would.
func swappedKubeconfig(r *run) {
	var requests atomic.Int32
	impostor := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		requests.Add(1)
		r.proxy.forward.ServeHTTP(w, request)
	}))
	impostor.Config.ErrorLog = log.New(io.Discard, "", 0)
	impostor.StartTLS()
	defer impostor.Close()
	ca, err := cert.EncodeCertificates(impostor.Certificate())
	require.NoError(r.t, err)
	if r.random.IntN(2) == 0 {
		ca = append(ca, r.CA()...)
	}
	r.under(r.laterOperation(), func(ask func()) {
		r.putKubeconfig(impostor.URL, ca, "a-token")
		ask()
	})
	require.Zero(r.t, requests.Load())
}

// toTarget reports whether a call is the renewer's.
func (r *run) toTarget(c call) bool {
	claims, _ := satoken.ReadClaims(secret.New(strings.TrimPrefix(c.Request.Header.Get("Authorization"), "Bearer ")))
	return strings.HasPrefix(claims.Kubernetes.Namespace, "latchkey-"+r.prefix)
}

// silentTarget stops answering at some point of a deletion. Then it comes back, or is abandoned.
func silentTarget(r *run) {
	name := r.prefix + "remote"
	r.do(issue)
	r.awaitQuiet(300 * time.Millisecond)
	output, err := kube.Find[corev1.Secret](r.ctx, r, "apps", name)
	require.NoError(r.t, err)
	var calls atomic.Int32
	answered, lands, abandons := r.random.Int32N(16), r.random.IntN(2) == 0, r.random.IntN(2) == 0
	r.proxy.inject(func(c call) {
		if !r.toTarget(c) {
			c.pass()
			return
		}
		switch nth := calls.Add(1); {
		case nth <= answered:
			c.pass()
		case nth == answered+1 && lands:
			c.land()
			c.hang()
		default:
			c.hang()
		}
	})
	if r.random.IntN(3) == 0 {
		r.loseLedgers(name)
	}
	r.deleteSources()
	r.await(func() string {
		var source v1alpha1.ClusterAccess
		if err := r.Get(r.ctx, client.ObjectKey{Name: name}, &source); err == nil && !meta.IsStatusConditionFalse(source.Status.Conditions, v1alpha1.ConditionTargetReady) {
			return fmt.Sprint("the target is said to be ready: ", source.Status.Conditions)
		}
		return ""
	})
	if abandons {
		abandon := fmt.Sprintf(`{"metadata": {"annotations": {%q: "true"}}}`, v1alpha1.AnnotationAbandon)
		source := &v1alpha1.ClusterAccess{ObjectMeta: metav1.ObjectMeta{Name: name}}
		require.NoError(r.t, client.IgnoreNotFound(r.Patch(r.ctx, source, client.RawPatch(types.MergePatchType, []byte(abandon)))))
		r.awaitReleased()
	}
	r.checker.mu.Lock()
	claimed := r.said(name, "Revoked")
	works, _ := r.checker.valid(r.ctx, hold(output))
	r.checker.mu.Unlock()
	require.False(r.t, works && claimed != "", "the token works, and an Event says: %s", claimed)

	r.proxy.heal()
	r.awaitReleased()
	r.followAdvice(name)
	r.checker.healthy()
	r.awaitRemoved()
}

// said is the messages of a source's Events with one reason.
func (r *run) said(source, reason string) (messages string) {
	var events corev1.EventList
	require.NoError(r.t, r.List(r.ctx, &events, client.MatchingFields{"involvedObject.name": source, "reason": reason}))
	for _, event := range events.Items {
		messages += event.Message + "\n"
	}
	return messages
}

// followAdvice deletes what an Event has named, and what that owns, as the garbage collector would. All else is left over.
func (r *run) followAdvice(source string) {
	advice, objects := r.said(source, "TargetAbandoned"), r.marked(source)
	for _, named := range objects {
		if named.GetKind() != "Namespace" || !strings.Contains(advice, "Namespace "+named.GetName()) {
			continue
		}
		for _, object := range objects {
			owned := slices.ContainsFunc(object.GetOwnerReferences(), func(o metav1.OwnerReference) bool { return o.UID == named.GetUID() })
			if owned || object.GetNamespace() == named.GetName() {
				require.NoError(r.t, client.IgnoreNotFound(r.Delete(r.ctx, &object)))
			}
		}
		require.NoError(r.t, client.IgnoreNotFound(r.Delete(r.ctx, &named)))
	}
}
