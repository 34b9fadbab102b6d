package main

import (
	"bytes"
	"compress/gzip"
	"crypto/tls"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/testing/wire"
)

// troubledTargets is how many of them a healthy one has to be served beside.
const troubledTargets = 100

// targets times a healthy target's revocations while the others are silent, and then while they are slow.
// This cluster is the target of all, over wires of their own.
func targets(b *bench) {
	b.tenant("apps")
	// addon-operator is ready before the admission policy is in force.
	time.Sleep(15 * time.Second)
	troubled, err := wire.To(b.ctx, b.URL())
	must(err)
	b.kubeconfigFor("healthy", b.URL())
	b.kubeconfigFor("troubled", troubled.URL())
	b.remoteAccess(0, "healthy")
	each(troubledTargets, func(i int) { b.remoteAccess(i+1, "troubled") })
	b.await(func() bool { return len(b.published) == 2*(troubledTargets+1) })
	time.Sleep(10 * time.Second)

	for round, trouble := range []struct {
		name  string
		begin func()
	}{
		{"silent", func() { troubled.Silence(true) }},
		{"slow", func() { troubled.Silence(false); troubled.Delay(700 * time.Millisecond) }},
	} {
		trouble.begin()
		var waits []time.Duration
		for try := range 20 {
			// The others always have a revocation of their own to do.
			if try%5 == 0 {
				each(troubledTargets, func(i int) { b.revokeAccess(i+1, fmt.Sprint(round, "-", try)) })
			}
			asked := time.Now()
			b.revokeAccess(0, fmt.Sprint(round, "-", try))
			b.await(func() bool { return b.published["apps/g0"].After(asked) })
			waits = append(waits, time.Since(asked).Round(10*time.Millisecond))
			time.Sleep(2*time.Second + time.Duration(try)*130*time.Millisecond)
		}
		slices.Sort(waits)
		report("revocation beside 100 "+trouble.name+" targets", "within 3s", "median %s, worst of 20 %s", waits[10], waits[19])
	}

	before := b.latchkey.PeakMiB()
	b.bomb()
	report("peak memory before and after a gzip bomb", "", "%d MiB, %d MiB", before, b.latchkey.PeakMiB())
}

// bomb has a target answer with 1 MB that unpacks to 1 GiB.
func (b *bench) bomb() {
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	for range 1 << 10 {
		_, _ = packer.Write(bytes.Repeat([]byte(" "), 1<<20))
	}
	must(packer.Close())
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		_, _ = w.Write(packed.Bytes())
	}))
	certificate, err := b.ServingCertificate()
	must(err)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{certificate}}
	server.StartTLS()
	defer server.Close()
	b.kubeconfigFor("bomb", server.URL)
	b.remoteAccess(-1, "bomb")
	_, err = b.Kubectl(b.ctx, "", "wait", "clusteraccess/"+name(-1), `--for=jsonpath={.status.conditions[?(@.type=="Ready")].reason}=BadAnswer`, "--timeout=3m")
	must(err)
}

func (b *bench) kubeconfigFor(secret, server string) {
	admin, err := b.KubeconfigFor("admin", "system:masters")
	must(err)
	must(b.Create(b.ctx, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: "apps", Name: secret},
		Data:       map[string][]byte{"value": bytes.Replace(admin, []byte(b.URL()), []byte(server), 1)},
	}))
}

func (b *bench) remoteAccess(i int, secret v1alpha1.SecretName) {
	object := newAccess(i)
	object.Spec.Target = &v1alpha1.Target{SelfRenew: true, KubeconfigSecretRef: v1alpha1.KubeconfigReference{Namespace: "apps", Name: secret}}
	must(b.Create(b.ctx, object))
}

func (b *bench) revokeAccess(i int, value string) {
	patch := fmt.Sprintf(`{"metadata":{"annotations":{%q:%q}}}`, v1alpha1.AnnotationRevoke, value)
	must(b.Patch(b.ctx, newAccess(i), client.RawPatch(types.MergePatchType, []byte(patch))))
}
