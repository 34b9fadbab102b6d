package main

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
)

func newAccess(i int) *v1alpha1.ClusterAccess {
	return &v1alpha1.ClusterAccess{ObjectMeta: metav1.ObjectMeta{Name: name(i)}, Spec: v1alpha1.ClusterAccessSpec{
		Grants:  []v1alpha1.Grant{{ClusterRole: "view", Namespace: "apps"}},
		Outputs: []v1alpha1.Output{{Namespace: "apps", LocalOutput: v1alpha1.LocalOutput{Name: v1alpha1.SecretName(name(i))}}},
	}}
}

func (b *bench) clusterAccess(i int) { must(b.Create(b.ctx, newAccess(i))) }

func accesses(b *bench) {
	b.tenant("apps")
	b.burst(1, b.clusterAccess, nil)
	took := b.burst(999, func(i int) { b.clusterAccess(i + 1) }, b.revokeMeanwhile(v1alpha1.GroupVersion.WithKind("ClusterAccess"), "", "apps/g0"))
	report("1,000 ClusterAccesses", "", "%s", took)
	report("  and then until the last is Ready", "", "%s", b.timed(func() {
		// Statuses are written oldest first, and then by name.
		_, err := b.Kubectl(b.ctx, "", "wait", "--for=condition=Ready", "clusteraccess/"+name(999), "--timeout=10m")
		must(err)
	}))
	report("peak memory with them", "under 250 MiB", "%d MiB", b.latchkey.PeakMiB())
	report("at rest with them", "under 2%", "%s", b.atRest())
}
