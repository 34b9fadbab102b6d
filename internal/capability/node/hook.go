package node

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/binding"
	"github.com/latchkey-dev/latchkey/internal/binding/watch"
	"github.com/latchkey-dev/latchkey/internal/capability"
	"github.com/latchkey-dev/latchkey/internal/capability/node/approval"
	"github.com/latchkey-dev/latchkey/internal/engine/credential"
	"github.com/latchkey-dev/latchkey/internal/engine/rotation"
	"github.com/latchkey-dev/latchkey/internal/issuer/bootstrap"
	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/report/reason"
	"github.com/latchkey-dev/latchkey/internal/settings"
	"github.com/latchkey-dev/latchkey/internal/source"
)

// tokensHook keeps a bootstrap token and a join Secret for each NodeGroup.
var tokensHook = capability.Hook{
	Name:      "node-tokens",
	Bindings:  slices.Concat(watch.ClusterBindings, []binding.Watch{joinRights, joinScripts, joinTokens}),
	Handle:    serveTokens,
	Leftovers: unexpiredTokens,
}

var (
	nodeGroups = binding.Optional[nodeGroup]{Kind: Kind, Binding: binding.Binding[nodeGroup]{
		Name: "node-groups", Limit: source.Limit, Filter: filterNodeGroup,
		Reads: source.Reads(Kind, binding.Annotation(v1alpha1.AnnotationNodeToken), ".spec.nodeType", ".spec.nodeTemplate"),
	}}

	joinTokens = binding.Binding[bootstrap.Token]{
		Name: "bootstrap-tokens", Kind: kube.Secret, Namespace: metav1.NamespaceSystem,
		Labels: &metav1.LabelSelector{
			MatchLabels:      map[string]string{v1alpha1.LabelManagedBy: v1alpha1.ManagedBy},
			MatchExpressions: binding.Labelled(v1alpha1.LabelNodeGroup, "").MatchExpressions,
		},
		Reads: binding.Reads{
			".type", `.data["token-id"]`, ".data.expiration", binding.Annotation(v1alpha1.AnnotationSource), binding.Label(v1alpha1.LabelNodeGroup),
		},
		Filter: binding.Typed(filterToken),
	}
)

// filterToken takes the group from the label if an edit has dropped the mark.
func filterToken(object *corev1.Secret) (bootstrap.Token, bool) {
	token, isToken := bootstrap.TokenOf(object)
	token.Source = cmp.Or(token.Source, object.Labels[v1alpha1.LabelNodeGroup])
	return token, isToken
}

func serveTokens(ctx context.Context, p *capability.Pass) (credential.Statuses, error) {
	groups, err := nodeGroups.All(ctx, p.Input)
	if err != nil {
		return nil, err
	}
	endpoint, noAddress := watch.Cluster(p.Input).Endpoint()
	requests, err := requestsOf(ctx, p, groups, noAddress)
	if err != nil {
		return nil, err
	}
	tokens := joinTokens.All(p.Input)
	if p.NodeManager {
		renderForNodeManager(ctx, p, requests, endpoint)
	} else {
		renderForKubeadm(p, requests, groups, endpoint)
	}
	holdPastLimits(p.View, requests)
	expired, strays := sweep(p.View, tokens)
	run := p.NewRun(credential.WithRevoke(bootstrap.Issuer{API: p.API}.Revoke), credential.WithSuspect(bootstrap.Suspect(tokens)))
	statuses := run.Reconcile(ctx, requests, strays...)

	for _, token := range expired[:min(len(expired), binding.MaxOperations)] {
		p.PatchCollector.DeleteInBackground("v1", "Secret", metav1.NamespaceSystem, bootstrap.SecretName(token.ID))
	}
	return statuses, nil
}

func requestsOf(ctx context.Context, p *capability.Pass, groups []nodeGroup, noAddress *reason.Problem) ([]credential.Request, error) {
	var unsafe, noRights *reason.Problem
	if in := p.Settings; len(groups) > 0 && lifetimes(in).Disabled == nil && in.Problem == nil && in.NodeTokens.Approval != settings.Always {
		ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
		defer cancel()
		version, err := p.API.Version(ctx)
		if err != nil {
			return nil, fmt.Errorf("read the API server's version: %w", err)
		}
		unsafe = unguardable(version)
	}
	if len(groups) > 0 && lifetimes(p.Settings).Disabled == nil {
		noRights = missingRights(ctx, p.Input)
	}
	noPolicy := watch.Guard(approval.Guarded).Hold(p.Input, p.View.Now)

	requests := make([]credential.Request, 0, len(groups))
	for group, desired := range capability.Desires(p, groups) {
		desired.Stops.Add(rotation.Unsafe, unsafe)
		desired.Holds.Add(rotation.NoAddress, noAddress)
		desired.Holds.Add(rotation.NoRights, noRights)
		desired.Holds.Add(rotation.NoPolicy, noPolicy)
		requests = append(requests, group.request(p, desired))
	}
	return requests, nil
}

// unexpiredTokens leaves the others to the patch collector, which deletes them after the run.
func unexpiredTokens(ctx context.Context, in *binding.Input) (left []string, err error) {
	now, nowErr := in.Now(ctx)
	tokens, err := joinTokens.List(ctx, in)
	for _, token := range tokens {
		if !token.Expired(now) {
			left = append(left, "bootstrap token "+token.ID)
		}
	}
	return left, cmp.Or(nowErr, err)
}
