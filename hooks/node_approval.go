package hooks

import (
	"cmp"
	"context"
	"time"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	hook "github.com/latchkey-dev/latchkey/internal/binding"
	"github.com/latchkey-dev/latchkey/internal/capability/node/approval"
	"github.com/latchkey-dev/latchkey/internal/engine/credential"
	"github.com/latchkey-dev/latchkey/internal/issuer/bootstrap"
	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/report/reason"
)

// NodeApproval decides on the certificate requests made with Latchkey's tokens,
// so that a token cannot take over a node that exists. An admission policy keeps other approvers off them.
var NodeApproval = hook.Hook{
	Name:     "node-approval",
	Bindings: append(hook.Quietly(hook.StandingEvents, hook.Definition(kube.NodeGroup)), pendingJoins),
	Handle:   approveNodes,
}

var pendingJoins = hook.Binding[string]{
	Name: "pending-joins", Kind: approval.Kind, Fields: approval.Signer,
	Reads:  hook.Reads{".spec.groups", ".status.conditions"},
	Filter: hook.Typed(func(request *approval.Request) (string, bool) { return request.Name, approval.Pending(request) }),
}

func approveNodes(ctx context.Context, in *hook.Input) error {
	run, err := in.Start(ctx, v1alpha1.CapabilityNode)
	if err != nil {
		return err
	}
	if len(pendingJoins.All(in)) > 0 {
		ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
		defer cancel()
		approver := approval.Approver{API: in.API, Events: run.Events, Mode: in.Settings.NodeTokens.Approval}
		approver.Trace = func(ctx context.Context, id string, groups []string) (approval.Holder, error) {
			return traceToken(ctx, in, run, id, groups)
		}
		if err := approver.Serve(ctx); err != nil {
			return err
		}
	}
	in.Report(run.Now, nil)
	return nil
}

// traceToken goes by the group as it is now. A token that is due to be revoked
// gets nothing, however long its Secret or the API server's cache of logins outlasts that.
func traceToken(ctx context.Context, in *hook.Input, run *credential.Run, id string, groups []string) (approval.Holder, error) {
	token, err := bootstrap.Find(ctx, in.API, id)
	if err != nil {
		return approval.Holder{}, err
	}
	var group nodeGroup
	var wanted bool
	if name := cmp.Or(token.NodeGroup, bootstrap.NodeGroupIn(groups)); name != "" {
		if group, wanted, err = nodeGroups.Live(ctx, in, "", name); err != nil {
			return approval.Holder{}, err
		}
	}
	holder := approval.Holder{Group: group.Source}
	if !wanted {
		holder.Refusal = reason.TokenNotLive.Because("the token is not that of any NodeGroup which asks Latchkey for one")
		return holder, nil
	}
	rec, revoking, err := run.Inspect(ctx, group.request(in, run, in.Settings.NodePolicy()))
	const cure = "take a new one from the group's Secret, and join again"
	switch {
	case revoking != "":
		holder.Refusal = reason.TokenNotLive.Because("the token is being revoked (%s): %s", revoking, cure)
	case !token.ListedIn(rec) || token.Expired(run.Now):
		holder.Refusal = reason.TokenNotLive.Because("the token has expired or was revoked: %s", cure)
	case in.ApproverStalls:
		// These would leave the request pending. They are set only if there have never been valid settings.
		holder.Refusal = cmp.Or(in.Settings.Problem, in.Settings.NodeTokens.Unsupported)
	}
	return holder, err
}
