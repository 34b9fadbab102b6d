package hooks

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	objectpatch "github.com/deckhouse/module-sdk/pkg/object-patch"
	authorizationv1 "k8s.io/api/authorization/v1"
	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/approval"
	"github.com/latchkey-dev/latchkey/internal/batch"
	"github.com/latchkey-dev/latchkey/internal/bootstrap"
	"github.com/latchkey-dev/latchkey/internal/credential"
	"github.com/latchkey-dev/latchkey/internal/hook"
	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/reason"
	"github.com/latchkey-dev/latchkey/internal/settings"
)

// NodeApproval decides on the certificate requests made with Latchkey's tokens,
// so that a token cannot take over a node that exists.
var NodeApproval = hook.Hook{
	Name:     "node-approval",
	Bindings: append(hook.Quietly(hook.StandingEvents, hook.Records(v1alpha1.CapabilityNode), bootstrapTokens, nodeGroups), pendingJoins),
	Handle:   approveNodes,
}

var pendingJoins = hook.Binding[string]{
	Name: "pending-joins", Kind: certificatesv1.SchemeGroupVersion.WithKind("CertificateSigningRequest"),
	Fields: map[string]string{"spec.signerName": certificatesv1.KubeAPIServerClientKubeletSignerName},
	Reads:  ".spec.username, .spec.groups, .status.conditions", Filter: hook.Typed(filterPendingJoin),
}

// filterPendingJoin keeps the ID of the token with which an undecided request was made.
func filterPendingJoin(request *certificatesv1.CertificateSigningRequest) (string, bool) {
	id, byToken := strings.CutPrefix(request.Spec.Username, bootstrap.UserPrefix)
	return id, byToken && slices.Contains(request.Spec.Groups, bootstrap.JoinGroup) && len(request.Status.Conditions) == 0
}

func approveNodes(ctx context.Context, in *hook.Input) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	run, err := in.Start(ctx, v1alpha1.CapabilityNode)
	if err != nil {
		return err
	}
	if in.Settings.NodeTokens.Enabled && in.Settings.NodeTokens.Approval != settings.Always {
		if err := guardJoins(ctx, in, run); err != nil {
			return err
		}
	}
	in.Report(run.Now, nil)
	return nil
}

func guardJoins(ctx context.Context, in *hook.Input, run *credential.Run) error {
	pending, ours := sets.New(pendingJoins.All(in)...), sets.New[string]()
	for _, token := range bootstrapTokens.All(in) {
		if pending.Has(token.ID) && token.Listed(run) {
			ours.Insert(token.ID)
		}
	}
	if len(ours) > 0 && in.Settings.NodeTokens.Approval == settings.NewNodesOnly {
		return decideJoins(ctx, in, run, ours)
	}
	return warnOfBypass(ctx, in, run)
}

// decideJoins reads live: a snapshot could lack the Node, or the approval, of a moment ago.
func decideJoins(ctx context.Context, in *hook.Input, run *credential.Run, tokens sets.Set[string]) error {
	var list certificatesv1.CertificateSigningRequestList
	if err := in.API.List(ctx, &list, client.MatchingFields(pendingJoins.Fields)); err != nil {
		return err
	}
	claims := approval.RecentClaims(list.Items, run.Now)
	requests := slices.DeleteFunc(list.Items, func(request certificatesv1.CertificateSigningRequest) bool {
		id, pending := filterPendingJoin(&request)
		return !pending || !tokens.Has(id)
	})
	slices.SortFunc(requests, func(a, b certificatesv1.CertificateSigningRequest) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	for _, request := range requests[:min(len(requests), hook.MaxOperations)] {
		verdict, err := claims.Decide(&request, func(name string) (bool, error) {
			node, err := kube.Find[corev1.Node](ctx, in.API, "", name)
			return node != nil, err
		})
		if err != nil {
			return err
		}
		patch := approvalPatch{
			// The version keeps this from overwriting a decision made meanwhile.
			Metadata: metav1.ObjectMeta{ResourceVersion: request.ResourceVersion},
			Status:   certificatesv1.CertificateSigningRequestStatus{Conditions: append(request.Status.Conditions, approval.Condition(verdict, run.Now))},
		}
		in.PatchCollector.PatchWithMerge(patch, certificatesv1.SchemeGroupVersion.String(), pendingJoins.Kind.Kind, "", request.Name,
			objectpatch.WithSubresource("approval"), objectpatch.WithIgnoreMissingObject(true))
		in.Log.Info(verdict.Message, "request", request.Name, "user", request.Spec.Username, "reason", verdict.Reason)
	}
	return nil
}

type approvalPatch struct {
	Metadata metav1.ObjectMeta                              `json:"metadata"`
	Status   certificatesv1.CertificateSigningRequestStatus `json:"status"`
}

// warnOfBypass tells each group whose requests kube-controller-manager would approve by itself.
func warnOfBypass(ctx context.Context, in *hook.Input, run *credential.Run) error {
	groups, extra := nodeGroups.All(in), in.Settings.NodeTokens.ExtraGroups
	if len(groups) == 0 {
		return nil
	}
	// One review of all their groups together clears them all, in the usual case.
	together := sets.New[string]()
	for _, group := range groups {
		together.Insert(bootstrap.Groups(group.Name, extra)...)
	}
	bypass, err := reviewBypass(ctx, in.API, sets.List(together))
	if err != nil || bypass == nil {
		return err
	}
	var jobs []batch.Job
	for _, group := range groups {
		if run.Events.Stands(group.Reference(), bypass) {
			continue
		}
		jobs = append(jobs, batch.Job{Do: func(ctx context.Context) {
			if own, err := reviewBypass(ctx, in.API, bootstrap.Groups(group.Name, extra)); err == nil && own != nil {
				run.Events.Stand(ctx, group.Reference(), own)
			}
		}})
	}
	batch.Run(ctx, jobs)
	return nil
}

// reviewBypass asks what kube-controller-manager's approver will ask.
func reviewBypass(ctx context.Context, api client.Writer, groups []string) (*reason.Problem, error) {
	review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
		User:   bootstrap.UserPrefix + "000000",
		Groups: append(groups, "system:bootstrappers", "system:authenticated"),
		ResourceAttributes: &authorizationv1.ResourceAttributes{
			Verb: "create", Group: certificatesv1.GroupName, Resource: "certificatesigningrequests", Subresource: "nodeclient",
		},
	}}
	// Latchkey's own binding outlasts a change from Always by one Helm run.
	if err := api.Create(ctx, review); err != nil || !review.Status.Allowed || strings.Contains(review.Status.Reason, `"d8:latchkey:node-approval"`) {
		return nil, err
	}
	return reason.ApprovalBypassed.Because("this group's tokens get a certificate for any node name, an existing one too, whatever nodeTokens.approval "+
		"says (%s): remove that binding, or its group from nodeTokens.extraGroups", review.Status.Reason), nil
}
