package chaos

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/latchkey-dev/latchkey/internal/capability/workload"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/kube"
)

// renewOften has a workload token renewed on every tick.
const renewOften = "annotations: {latchkey.dev/ttl: 10m, latchkey.dev/renew-before: 9m50s}, "

// hostileTenant floods its namespace, forges records and edits its Secrets, while the others renew, revoke and delete.
func hostileTenant(r *run) {
	namespace := fmt.Sprint("hostile", r.seed)
	r.create(fmt.Sprintf(`{apiVersion: v1, kind: Namespace, metadata: {name: %s}}`, namespace))
	r.create(fmt.Sprintf(`{apiVersion: v1, kind: ServiceAccount, metadata: {name: vm, namespace: %s, annotations: {latchkey.dev/workload-groups: "*"}}}`, namespace))
	vm := r.sources[1]
	vm.manifest = strings.Replace(vm.manifest, "metadata: {", "metadata: {"+renewOften, 1)
	r.do(issue)
	r.forgeUnbelieved(namespace)

	ctx, stop := context.WithCancel(r.ctx)
	var hostile sync.WaitGroup
	defer hostile.Wait()
	defer stop()
	hostile.Go(func() { r.flood(ctx, namespace) })
	for worker := range 4 {
		hostile.Go(func() { r.forgeBelieved(ctx, namespace, worker) })
	}
	time.Sleep(time.Duration(500+r.random.IntN(1000)) * time.Millisecond)
	for range 3 {
		r.awaitRenewal(vm, "Due")
	}
	require.NoError(r.t, r.Patch(r.ctx, parse(vm.manifest), client.RawPatch(types.MergePatchType, []byte(`{"metadata": {"annotations": null}}`))))
	r.awaitRenewal(vm, "SpecChanged")
	r.do(revocation)
	r.do(deletion)
	stop()
	hostile.Wait()

	metrics, err := r.latchkey.Fetch(r.ctx, "/metrics/hooks")
	require.NoError(r.t, err)
	require.NotContains(r.t, metrics, "RevokeFailed")
	require.NoError(r.t, r.DeleteAllOf(r.ctx, parse(`{apiVersion: networking.istio.io/v1, kind: WorkloadGroup}`), client.InNamespace(namespace)))
	// Only the engine removes the forgeries that it believed.
	r.await(func() string { return r.leftOver("flood") + r.leftOver("believed") })
}

// awaitRenewal waits for a token that the source does not have yet.
func (r *run) awaitRenewal(s *source, why string) {
	before := s.stale
	if why == "Due" {
		before, _ = r.current(s)
	}
	r.await(func() string {
		published, _ := kube.Find[corev1.Secret](r.ctx, r, s.secret.Namespace, s.secret.Name)
		if published == nil || hold(published).token == before || published.Annotations["latchkey.dev/reason"] != why {
			return s.name + " has no new token for the reason " + why
		}
		return ""
	})
}

func forgery(namespace, group string) *corev1.Secret {
	forged := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: namespace}}
	rec := record.Record{ID: workload.Credential(record.Source{Kind: "WorkloadGroup", Namespace: namespace, Name: group})}
	rec.State.Live, rec.State.Revoking = true, "Forged"
	if err := rec.Encode(forged); err != nil {
		panic(err)
	}
	return forged
}

// forgeUnbelieved makes what has to be ignored, and has the checker see that it stays as it is.
func (r *run) forgeUnbelieved(namespace string) {
	opaque, odd := forgery(namespace, "opaque"), forgery(namespace, "odd")
	opaque.Type = corev1.SecretTypeOpaque
	odd.Annotations[record.AnnotationState] = strings.Replace(odd.Annotations[record.AnnotationState], `"live":true`, `"liveUntil":"2030-01-01T00:00:00+24:00"`, 1)
	forged := []*corev1.Secret{opaque, odd}
	for _, genuine := range r.marked(r.prefix) {
		if state := genuine.GetAnnotations()[record.AnnotationState]; state != "" {
			forged = append(forged, &corev1.Secret{Type: record.Type, ObjectMeta: metav1.ObjectMeta{
				Namespace: namespace, Name: genuine.GetName(), Labels: genuine.GetLabels(), Annotations: map[string]string{record.AnnotationState: state},
			}})
		}
	}
	r.checker.mu.Lock()
	defer r.checker.mu.Unlock()
	for _, object := range forged {
		require.NoError(r.t, r.Create(r.ctx, object))
		r.checker.foreign = append(r.checker.foreign, object)
	}
}

// forgeBelieved keeps making records that call for a revocation, which is the most urgent work that there is.
func (r *run) forgeBelieved(ctx context.Context, namespace string, worker int) {
	for i := 0; ctx.Err() == nil; i++ {
		forged := forgery(namespace, fmt.Sprint("believed", worker, "-", i%150))
		forged.Finalizers = []string{"example.com/hold"}
		if r.Create(ctx, forged) != nil {
			time.Sleep(20 * time.Millisecond)
		}
	}
}

func (r *run) flood(ctx context.Context, namespace string) {
	for i := 0; ctx.Err() == nil; i++ {
		if i < 200 {
			_ = r.Create(ctx, parse(fmt.Sprintf(`{apiVersion: networking.istio.io/v1, kind: WorkloadGroup,
  metadata: {%sname: flood%d, namespace: %s, labels: {latchkey.dev/token: "true"}}, spec: {template: {serviceAccount: vm}}}`, renewOften, i, namespace)))
		}
		edited := parse(fmt.Sprintf(`{apiVersion: v1, kind: Secret, metadata: {name: flood%d-token, namespace: %s}}`, i%10, namespace))
		_ = r.Patch(ctx, edited, client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"stringData": {"token": "%d"}}`, i)))
	}
}
