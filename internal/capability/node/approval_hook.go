package node

import (
	"cmp"
	"context"
	"time"

	"github.com/latchkey-dev/latchkey/internal/binding"
	"github.com/latchkey-dev/latchkey/internal/capability"
	"github.com/latchkey-dev/latchkey/internal/capability/node/approval"
	"github.com/latchkey-dev/latchkey/internal/capability/node/join"
	"github.com/latchkey-dev/latchkey/internal/engine/credential"
	"github.com/latchkey-dev/latchkey/internal/issuer/bootstrap"
	"github.com/latchkey-dev/latchkey/internal/report/reason"
)

// approvalHook decides on the certificate requests made with Latchkey's tokens, so that a
// token cannot take over a node that exists. An admission policy keeps other approvers off them.
var approvalHook = capability.Hook{
	Name:      "node-approval",
	Bindings:  append(binding.Quietly(binding.Definition(Kind)), pendingJoins),
	Handle:    approve,
	Leftovers: pendingRequests,
}

var pendingJoins = binding.Binding[string]{
	Name: "pending-joins", Kind: approval.Kind, Fields: approval.Signer,
	Reads:  binding.Reads{".spec.groups", ".status.conditions"},
	Filter: binding.Typed(func(request *approval.CSR) (string, bool) { return request.Name, approval.Pending(request) }),
}

func approve(ctx context.Context, p *capability.Pass) (credential.Statuses, error) {
	if len(pendingJoins.All(p.Input)) == 0 {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	trace := func(ctx context.Context, id string, groups []string) (approval.Holder, error) {
		return holderOf(ctx, p, id, groups)
	}
	return nil, approval.Approver{API: p.API, Events: p.View.Events, Mode: p.Settings.NodeTokens.Approval, Trace: trace}.Serve(ctx)
}

// holderOf goes by the group as it is now. A token that is due to be revoked
// gets nothing, however long its Secret or the API server's cache of logins outlasts that.
func holderOf(ctx context.Context, p *capability.Pass, id string, groups []string) (approval.Holder, error) {
	object, err := bootstrap.Find(ctx, p.API, id)
	if err != nil {
		return approval.Holder{}, err
	}
	var token bootstrap.Token
	if object != nil {
		if found, isToken := filterToken(object); isToken {
			token = found
		}
	}
	var group nodeGroup
	var asks bool
	if name := cmp.Or(token.Source, join.NodeGroupIn(groups)); name != "" {
		if group, asks, err = nodeGroups.Live(ctx, p.Input, "", name); err != nil {
			return approval.Holder{}, err
		}
	}
	holder := approval.Holder{Group: group.Source}
	if !asks {
		holder.Refusal = reason.TokenNotLive.Because("the token is not that of any NodeGroup which asks Latchkey for one")
		return holder, nil
	}
	rec, revoking, err := p.View.Inspect(ctx, group.request(p, group.Desired(lifetimes(p.Settings))))
	const cure = "take a new one from the group's Secret, and join again"
	switch {
	case revoking != "":
		holder.Refusal = reason.TokenNotLive.Because("the token is being revoked (%s): %s", revoking, cure)
	case !token.ListedIn(rec) || token.Expired(p.View.Now):
		holder.Refusal = reason.TokenNotLive.Because("the token has expired or was revoked: %s", cure)
	case p.ApproverStalls:
		// These would leave the request pending. They are set only if there have never been valid settings.
		holder.Refusal = cmp.Or(p.Settings.Problem, p.Settings.NodeTokens.Unsupported)
	}
	return holder, err
}

func pendingRequests(ctx context.Context, in *binding.Input) (left []string, err error) {
	names, err := pendingJoins.List(ctx, in)
	for _, name := range names {
		left = append(left, "certificate request "+name)
	}
	return left, err
}
