package main

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/metadata/metadatainformer"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/testing/controlplane"
)

type bench struct {
	*controlplane.Plane
	ctx      context.Context
	host     controlplane.Host
	latchkey *controlplane.Latchkey

	mu sync.Mutex
	// published has the time at which each Secret was last written, by namespace/name.
	published map[string]time.Time
}

func (b *bench) start() {
	var err error
	b.latchkey, err = b.host.Start(b.ctx, b.Plane, "maxPerNamespace: 2000")
	must(err)
	must(b.latchkey.AwaitReady(b.ctx))
}

func (b *bench) watch() {
	b.published = map[string]time.Time{}
	note := func(object any) {
		key, _ := cache.MetaNamespaceKeyFunc(object)
		b.mu.Lock()
		defer b.mu.Unlock()
		b.published[key] = time.Now()
	}
	informer := metadatainformer.NewFilteredMetadataInformer(metadata.NewForConfigOrDie(b.Config), corev1.SchemeGroupVersion.WithResource("secrets"), "", 0, nil,
		func(options *metav1.ListOptions) { options.LabelSelector = v1alpha1.LabelCredential }).Informer()
	_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: note, UpdateFunc: func(_, object any) { note(object) }})
	must(err)
	go informer.Run(b.ctx.Done())
}

func (b *bench) await(condition func() bool) {
	must(wait.PollUntilContextTimeout(b.ctx, 2*time.Millisecond, 20*time.Minute, true, func(context.Context) (bool, error) {
		b.mu.Lock()
		defer b.mu.Unlock()
		return condition(), nil
	}))
}

// each is the bare client: 16 workers and nothing else.
func each(count int, do func(int)) {
	var group errgroup.Group
	group.SetLimit(16)
	for i := range count {
		group.Go(func() error { do(i); return nil })
	}
	must(group.Wait())
}

// cost is a stretch of time, and the processor time that each program used in it.
type cost struct{ wall, latchkey, apiServer, etcd time.Duration }

func (b *bench) timed(do func()) cost {
	apiServer, etcd := b.Servers()
	before, started := cost{0, b.latchkey.CPU(), apiServer.CPU(), etcd.CPU()}, time.Now()
	do()
	return cost{time.Since(started), b.latchkey.CPU() - before.latchkey, apiServer.CPU() - before.apiServer, etcd.CPU() - before.etcd}
}

func (c cost) String() string {
	return fmt.Sprintf("%.1fs (CPU: Latchkey %.1fs, API server %.1fs, etcd %.1fs)", c.wall.Seconds(), c.latchkey.Seconds(), c.apiServer.Seconds(), c.etcd.Seconds())
}

func name(i int) string { return fmt.Sprint("g", i) }

func ratio(a, b cost) float64 { return a.wall.Seconds() / b.wall.Seconds() }

// revokeMeanwhile revokes the source g0 once a burst is under way, and times it until its Secret has a new token.
func (b *bench) revokeMeanwhile(kind schema.GroupVersionKind, namespace, secret string) func(int) {
	return func(before int) {
		b.await(func() bool { return len(b.published) > before+200 })
		source := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name(0)}}
		source.SetGroupVersionKind(kind)
		asked := time.Now()
		must(b.Patch(b.ctx, source, client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"annotations":{"latchkey.dev/revoke":"1"}}}`))))
		b.await(func() bool { return b.published[secret].After(asked) })
		report("revocation and reissue within a burst", "within 3s", "%.1fs", time.Since(asked).Seconds())
	}
}

func (b *bench) atRest() string {
	time.Sleep(10 * time.Second)
	rest := b.timed(func() { time.Sleep(30 * time.Second) })
	return fmt.Sprintf("%.1f%% of a core", 100*rest.latchkey.Seconds()/rest.wall.Seconds())
}

// latencies times 100 things one at a time, with pauses that fall differently on the queue's poll.
func latencies(do func(int)) string {
	waits := make([]time.Duration, 100)
	for i := range waits {
		started := time.Now()
		do(i)
		waits[i] = time.Since(started).Round(time.Millisecond)
		time.Sleep(time.Duration(i%10) * 30 * time.Millisecond)
	}
	slices.Sort(waits)
	return fmt.Sprintf("p50 %s, p99 %s", waits[49], waits[98])
}

// burst creates sources while Latchkey is paused, so that the time to create
// them does not count, and times it from there until the last is published.
func (b *bench) burst(count int, create func(int), meanwhile func(before int)) cost {
	var before int
	b.await(func() bool { before = len(b.published); return true })
	must(b.latchkey.Signal(syscall.SIGSTOP))
	each(count, create)
	return b.timed(func() {
		must(b.latchkey.Signal(syscall.SIGCONT))
		if meanwhile != nil {
			meanwhile(before)
		}
		b.await(func() bool { return len(b.published) >= before+count })
	})
}

func (b *bench) tenant(name string) {
	must(b.Create(b.ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}))
	must(b.Create(b.ctx, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{
		Namespace: name, Name: "vm", Annotations: map[string]string{v1alpha1.AnnotationWorkloadGroups: "*"},
	}}))
}
