package hooks

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	hook "github.com/latchkey-dev/latchkey/internal/binding"
	"github.com/latchkey-dev/latchkey/internal/capability/node/approval"
	"github.com/latchkey-dev/latchkey/internal/capability/node/join"
	"github.com/latchkey-dev/latchkey/internal/engine/credential"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/issuer/bootstrap"
	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/kube/naming"
	"github.com/latchkey-dev/latchkey/internal/kube/nodemanager"
	"github.com/latchkey-dev/latchkey/internal/report/reason"
	"github.com/latchkey-dev/latchkey/internal/settings"
)

// NodeTokens keeps a bootstrap token and a join Secret for each NodeGroup.
var NodeTokens = hook.Hook{
	Name: "node-tokens",
	Bindings: slices.Concat(hook.ClusterBindings, hook.CredentialBindings(v1alpha1.CapabilityNode),
		joinGuard.Bindings(), []hook.Watch{joinRights, joinScripts, bootstrapTokens}, nodeGroups.Bindings()),
	Handle: serveNodeTokens,
}

var (
	nodeGroups = hook.Optional[nodeGroup]{Kind: kube.NodeGroup, Binding: hook.Binding[nodeGroup]{
		Name: "node-groups", Limit: hook.RequesterLimit, Filter: filterNodeGroup,
		Reads: hook.RequesterReads(hook.Annotation(v1alpha1.AnnotationNodeToken), ".spec.nodeType", ".spec.nodeTemplate"),
	}}

	bootstrapTokens = hook.Binding[bootstrap.Sighting]{
		Name: "bootstrap-tokens", Kind: kube.Secret, Namespace: metav1.NamespaceSystem,
		Labels: &metav1.LabelSelector{
			MatchLabels:      map[string]string{v1alpha1.LabelManagedBy: v1alpha1.ManagedBy},
			MatchExpressions: hook.Labelled(v1alpha1.LabelNodeGroup, "").MatchExpressions,
		},
		Reads:  hook.Reads{".type", `.data["token-id"]`, ".data.expiration", hook.Annotation(v1alpha1.AnnotationSource), hook.Label(v1alpha1.LabelNodeGroup)},
		Filter: hook.Typed(bootstrap.Sight),
	}

	// joinRights is the last of the join RBAC that Helm applies.
	joinRights = hook.Binding[string]{
		Name: "join-rights", Kind: kube.RBAC("RoleBinding"),
		Namespace: metav1.NamespaceSystem, Named: "d8:latchkey:node-join", Filter: hook.Name,
	}
	joinGuard = hook.Guard(approval.Guarded)
)

type nodeGroup struct {
	hook.Requester
	Node join.Node
}

func filterNodeGroup(object *unstructured.Unstructured) (nodeGroup, bool) {
	wanted, unreadable := bootstrap.Wanted(object)
	var spec struct {
		Spec struct {
			NodeTemplate join.Node `json:"nodeTemplate"`
		} `json:"spec"`
	}
	group := nodeGroup{Requester: hook.RequesterOf(object)}
	err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &spec)
	if err == nil {
		group.Node, err = spec.Spec.NodeTemplate.ForKubelet()
	}
	if err != nil {
		group.Problem = cmp.Or(group.Problem, reason.InvalidSpec.Because("correct spec.nodeTemplate: %v", err))
	}
	group.Problem = cmp.Or(unreadable, group.Problem)
	return group, wanted && object.GetDeletionTimestamp() == nil
}

func serveNodeTokens(ctx context.Context, in *hook.Input) error {
	run, err := in.Start(ctx, v1alpha1.CapabilityNode)
	if err != nil {
		return err
	}
	groups, err := nodeGroups.All(ctx, in)
	if err != nil {
		return err
	}
	tokens := bootstrapTokens.All(in)
	run.Revoke = bootstrap.Issuer{API: in.API}.Revoke
	run.Suspect = bootstrap.Suspect(tokens)
	run.Wanted = func(ctx context.Context, id record.ID) (bool, error) {
		_, found, err := nodeGroups.Live(ctx, in, "", id.Source.Name)
		return found, err
	}

	groups = hook.OldestFirst(groups)
	endpoint, noAddress := in.Cluster().Endpoint()
	requests, err := nodeRequests(ctx, in, run, groups, noAddress)
	if err != nil {
		return err
	}
	if in.NodeManager {
		renderForNodeManager(ctx, in, run, requests, endpoint)
	} else {
		renderForKubeadm(in, requests, groups, endpoint, bootstrap.Signed(run, tokens))
	}
	bootstrap.Limit(run, requests)
	expired, strays := bootstrap.Sweep(run, tokens)
	in.Report(run.Now, run.Reconcile(ctx, requests, strays...))

	for _, token := range expired[:min(len(expired), hook.MaxOperations)] {
		in.PatchCollector.DeleteInBackground("v1", "Secret", metav1.NamespaceSystem, bootstrap.SecretName(token.ID))
	}
	return nil
}

// request is a group's credential, apart from how it is published.
func (g nodeGroup) request(in *hook.Input, run *credential.Run, lifetimes settings.Policy) credential.Request {
	extra := in.Settings.NodeTokens.ExtraGroups
	if in.NodeManager {
		extra = append(slices.Clone(extra), nodemanager.JoinGroup)
	}
	issuer := bootstrap.Issuer{API: in.API, Events: run.Events, Groups: bootstrap.Groups(g.Name, extra)}
	req := credential.Request{
		ID:      bootstrap.Credential(g.Source, in.Namespace),
		Request: g.Request(lifetimes),
		Issuer:  issuer,
		Labels:  map[string]string{v1alpha1.LabelNodeGroup: naming.Label(g.Name)},
	}
	if in.Settings.Problem == nil {
		req.Identity = naming.Digest(issuer.Groups...)
	}
	return req
}

// nodeRequests are in the groups' order.
func nodeRequests(ctx context.Context, in *hook.Input, run *credential.Run, groups []nodeGroup, hold *reason.Problem) ([]credential.Request, error) {
	lifetimes := in.Settings.NodePolicy()
	var unguardable *reason.Problem
	if len(groups) > 0 && lifetimes.Disabled == nil && in.Settings.Problem == nil && in.Settings.NodeTokens.Approval != settings.Always {
		ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
		defer cancel()
		version, err := in.API.Version(ctx)
		if err != nil {
			return nil, fmt.Errorf("read the API server's version: %w", err)
		}
		unguardable = bootstrap.Unguardable(version)
	}
	if joinRights.One(in) == "" {
		hold = cmp.Or(hold, reason.Pending.Because("waiting for Helm to create RoleBinding kube-system/%s, which a join needs", joinRights.Named))
	}
	hold = cmp.Or(hold, joinGuard.Hold(in, run.Now))

	requests := make([]credential.Request, len(groups))
	for i, group := range groups {
		req := group.request(in, run, lifetimes)
		req.Stop, req.Hold = cmp.Or(req.Stop, unguardable), cmp.Or(req.Hold, hold)
		requests[i] = req
	}
	return requests, nil
}
