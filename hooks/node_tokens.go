package hooks

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/bootstrap"
	"github.com/latchkey-dev/latchkey/internal/cluster"
	"github.com/latchkey-dev/latchkey/internal/credential"
	"github.com/latchkey-dev/latchkey/internal/hook"
	"github.com/latchkey-dev/latchkey/internal/join"
	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/naming"
	"github.com/latchkey-dev/latchkey/internal/reason"
	"github.com/latchkey-dev/latchkey/internal/record"
	"github.com/latchkey-dev/latchkey/internal/secret"
)

// NodeTokens keeps a bootstrap token and a join Secret for each NodeGroup.
var NodeTokens = hook.Hook{
	Name: "node-tokens",
	Bindings: slices.Concat(hook.ClusterBindings, hook.CredentialBindings(v1alpha1.CapabilityNode),
		[]hook.Watch{joinRights, bootstrapTokens, nodeGroups}),
	Handle: serveNodeTokens,
}

var (
	nodeGroups = hook.Binding[nodeGroup]{Name: "node-groups", Kind: kube.NodeGroup, Reads: ".spec.nodeType, .spec.nodeTemplate", Filter: filterNodeGroup}

	bootstrapTokens = hook.Binding[bootstrap.Sighting]{
		Name: "bootstrap-tokens", Kind: kube.Secret, Namespace: metav1.NamespaceSystem,
		Labels: &metav1.LabelSelector{
			MatchLabels:      map[string]string{v1alpha1.LabelManagedBy: v1alpha1.ManagedBy},
			MatchExpressions: hook.Labelled(v1alpha1.LabelNodeGroup, "").MatchExpressions,
		},
		Reads: `.type, .data["token-id"], .data.expiration`, Filter: hook.Typed(bootstrap.Sight),
	}

	// joinRights is the last of the join RBAC that Helm applies.
	joinRights = hook.Binding[string]{
		Name: "join-rights", Kind: kube.RBAC("RoleBinding"),
		Namespace: metav1.NamespaceSystem, Named: "d8:latchkey:node-join", Filter: hook.Name,
	}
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
	tokens := bootstrapTokens.All(in)
	run.Revoke = bootstrap.Issuer{API: in.API}.Revoke
	run.Suspect = bootstrap.Suspect(tokens)
	run.Wanted = func(ctx context.Context, id record.ID) (bool, error) {
		return nodeGroups.Exists(in.API)(ctx, id.Source)
	}

	requests := nodeRequests(in, bootstrap.Signed(run, tokens))
	bootstrap.Limit(run, requests)
	expired, strays := bootstrap.Sweep(run, tokens)
	in.Report(run.Now, run.Reconcile(ctx, requests, strays...))

	for _, token := range expired[:min(len(expired), hook.MaxOperations)] {
		in.PatchCollector.DeleteInBackground("v1", "Secret", metav1.NamespaceSystem, bootstrap.SecretName(token.ID))
	}
	return nil
}

func nodeRequests(in *hook.Input, signed func(context.Context, secret.Value) bool) []credential.Request {
	sources := in.Cluster()
	endpoint, hold := sources.Endpoint()
	if joinRights.One(in) == "" {
		hold = cmp.Or(hold, reason.Pending.Because("waiting for Helm to create RoleBinding kube-system/%s, which a join needs", joinRights.Named))
	}
	// kubeadm checks the CA in cluster-info against the hashes that it is given.
	advertised, _ := cluster.ParseBundle(sources.Info.CA)
	discoverable := endpoint.CA.Overlaps(advertised)
	if !discoverable {
		signed = func(context.Context, secret.Value) bool { return false }
	}
	shared := naming.Digest(endpoint.Digest(), fmt.Sprint(discoverable))

	groups, lifetimes := hook.OldestFirst(nodeGroups.All(in)), in.Settings.NodePolicy()
	requests := make([]credential.Request, len(groups))
	for i, group := range groups {
		issuer := bootstrap.Issuer{API: in.API, Groups: bootstrap.Groups(group.Name, in.Settings.NodeTokens.ExtraGroups)}
		req := credential.Request{
			ID:      bootstrap.Credential(group.Source, in.Namespace),
			Request: group.Request(lifetimes),
			Issuer:  issuer,
			Format:  join.Format{Endpoint: endpoint, Node: group.Node, Signed: signed},
			Labels:  map[string]string{v1alpha1.LabelNodeGroup: naming.Label(group.Name)},
		}
		req.Hold = cmp.Or(req.Hold, hold)
		req.Content = naming.Digest(shared, group.Node.String())
		if in.Settings.Problem == nil {
			req.Identity = naming.Digest(issuer.Groups...)
		}
		requests[i] = req
	}
	return requests
}
