package main

import (
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/capability/node"
	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/kube/nodemanager"
	"github.com/latchkey-dev/latchkey/testing/controlplane"
	"github.com/latchkey-dev/latchkey/testing/deckhouse"
)

func (b *bench) nodeGroup(i int) {
	group := &unstructured.Unstructured{Object: map[string]any{"spec": map[string]any{"nodeType": "Static"}}}
	group.SetGroupVersionKind(node.Kind.WithVersion("v1"))
	group.SetName(name(i))
	must(b.Create(b.ctx, group))
}

// nodes has no cluster-info, or one client's tokens would still be being signed during the next one's turn.
func nodes(b *bench) {
	must(b.Delete(b.ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "kube-public", Name: "cluster-info"}}))
	must(b.host.Configure(b.ctx, b.Plane, "latchkey", fmt.Sprintf("cluster: {externalURL: %q}", b.URL())))
	if b.host.OperatorNamespace == deckhouse.Namespace {
		b.joinScripts(1000)
	}
	time.Sleep(5 * time.Second)
	floor := b.floors("node groups", bare.nodeToken)
	took := b.burst(1000, b.nodeGroup, nil)
	report("1,000 node groups", "at most 1.5x", "%s, %.2fx", took, ratio(took, floor))

	report("at rest with them", "under 2%", "%s", b.atRest())
	holder := b.joinHolder()
	report("request to approval, with 1,000 groups", "about a second", "%s", latencies(func(i int) { b.join(holder, name(i)) }))
}

// joinScripts makes what node-manager would have for each group.
func (b *bench) joinScripts(groups int) {
	must(b.Create(b.ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: nodemanager.Namespace}}))
	for i := range groups {
		must(b.Create(b.ctx, deckhouse.JoinScript(name(i), "theirs.0123456789abcdef", strings.TrimPrefix(b.URL(), "https://"))))
	}
}

func signedNodes(b *bench) {
	report("1,000 node groups, with a signer at work", "", "%s", b.burst(1000, b.nodeGroup, nil))
}

func (b *bench) joinHolder() kube.API {
	var published corev1.SecretList
	must(b.List(b.ctx, &published, client.MatchingLabels{v1alpha1.LabelCredential: "node"}, client.Limit(1)))
	holder, err := b.Holder(string(published.Items[0].Data["token"]))
	must(err)
	return holder
}

// join asks for a kubelet's certificate, and waits for the decision.
func (b *bench) join(holder kube.API, node string) {
	request, err := controlplane.KubeletRequest(node, node)
	must(err)
	for must(holder.Create(b.ctx, request)); len(request.Status.Conditions) == 0; time.Sleep(10 * time.Millisecond) {
		must(b.Get(b.ctx, client.ObjectKeyFromObject(request), request))
	}
}
