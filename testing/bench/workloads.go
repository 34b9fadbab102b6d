package main

import (
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/capability/workload"
)

// workloadBurst makes groups in namespaces of a thousand.
func (b *bench) workloadBurst(prefix string, count int, meanwhile func(int)) cost {
	for i := range count / 1000 {
		b.tenant(fmt.Sprint(prefix, i))
	}
	return b.burst(count, func(i int) { b.workloadGroup(fmt.Sprint(prefix, i/1000), name(i)) }, meanwhile)
}

func workloads(b *bench) {
	report("at rest with no source", "", "%s", b.atRest())
	floor := b.floors("workload tokens", bare.workloadToken)
	took := b.workloadBurst("a", 1000, nil)
	report("1,000 workload tokens", "at most 1.5x", "%s, %.2fx", took, ratio(took, floor))
	report("peak memory at 1,000", "under 250 MiB", "%d MiB", b.latchkey.PeakMiB())

	report("at rest with 1,000", "under 2%", "%s", b.atRest())

	report("new source to Secret, with 1,000 present", "p99 under 250ms", "%s", latencies(func(i int) {
		b.workloadGroup("a0", fmt.Sprint("late", i))
		b.await(func() bool { return !b.published[fmt.Sprint("a0/late", i, "-token")].IsZero() })
	}))

	b.workloadBurst("b", 2000, b.revokeMeanwhile(workload.Kind.WithVersion("v1"), "a0", "a0/g0-token"))
}

func scale(b *bench) {
	first := b.workloadBurst("a", 1000, nil)
	others := b.workloadBurst("b", 9000, nil)
	all := cost{first.wall + others.wall, first.latchkey + others.latchkey, first.apiServer + others.apiServer, first.etcd + others.etcd}
	report("10,000 workload tokens", "at most 12x the first 1,000", "%s, %.1fx", all, ratio(all, first))
	report("peak memory at 10,000", "under 700 MiB", "%d MiB", b.latchkey.PeakMiB())
	report("at rest with 10,000", "", "%s", b.atRest())
}

func foreign(b *bench) {
	peakOfAStart := func() int {
		must(b.latchkey.Terminate())
		b.start()
		time.Sleep(10 * time.Second)
		return b.latchkey.PeakMiB()
	}
	without := peakOfAStart()
	// Every namespace that Latchkey watches Secrets in gets its share.
	b.tenant("other")
	each(20000, func(i int) {
		namespace := []string{"other", "kube-system", b.host.OperatorNamespace}[i%3]
		bare{bench: b, api: b.API, namespace: namespace}.create(name(i), map[string]string{"data": strings.Repeat("x", 1000)})
	})
	report("20,000 foreign Secrets", "no more memory", "%d MiB with them, %d MiB without", peakOfAStart(), without)
}

func (b *bench) workloadGroup(namespace, name string) {
	group := &unstructured.Unstructured{Object: map[string]any{"spec": map[string]any{"template": map[string]any{"serviceAccount": "vm"}}}}
	group.SetGroupVersionKind(workload.Kind.WithVersion("v1"))
	group.SetNamespace(namespace)
	group.SetName(name)
	group.SetLabels(map[string]string{v1alpha1.LabelToken: "true"})
	must(b.Create(b.ctx, group))
}
