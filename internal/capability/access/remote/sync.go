package remote

import (
	"context"
	"slices"
	"time"

	"github.com/latchkey-dev/latchkey/internal/report/reason"
)

// userTimeout leaves the rest of a turn to the renewer, however slow the server in a kubeconfig is.
const userTimeout = time.Minute

// sync does all that it can as the renewer, and only the rest with the user's kubeconfig.
func (a *attempt) sync(ctx context.Context, connector *connector) *reason.Problem {
	want := wanted{plan: a.plan(), grants: a.Access.Spec.Grants, outputs: a.Access.Spec.Outputs, spec: a.spec(), connect: a.Connect}
	revoked := want.plan.Supersedes(a.live.Ledger)
	earlier := slices.ContainsFunc(a.live.Made, replacedRenewer(&a.live.Ledger))
	problem := a.conn.explain(a.inTarget(a.conn).sync(ctx, want))
	if earlier && !slices.ContainsFunc(a.live.Made, replacedRenewer(&a.live.Ledger)) {
		a.Events.Emit(ctx, a.Access.Source.Reference(), reason.Revoked.Note("revoked every earlier token of Latchkey's own in the target"))
	}
	if !a.conn.byRenewer || (want.spec.SelfRenew && !beyondRenewer(problem)) {
		return problem
	}
	if revoked && !unusable(problem) {
		// The new tokens come first, and do not wait for a stranger's slow server.
		return problem
	}
	return a.asUser(ctx, connector, problem, func(ctx context.Context, at inTarget) error { return at.sync(ctx, want) })
}

func beyondRenewer(problem *reason.Problem) bool {
	return problem != nil && (problem.Reason == reason.KubeconfigNeeded || problem.Reason == reason.Forbidden)
}

// asUser repeats a step with the user's kubeconfig. If that is of no use, the renewer's outcome stands.
func (a *attempt) asUser(ctx context.Context, connector *connector, outcome *reason.Problem, step func(context.Context, inTarget) error) *reason.Problem {
	ctx, cancel := context.WithTimeout(ctx, userTimeout)
	defer cancel()
	user, problem := connector.openAsUser(ctx)
	if problem == nil {
		problem = user.explain(step(ctx, a.inTarget(user)))
		if a.live.Remote.Renewer == "" {
			user, a.conn = a.conn, user
		}
		user.Close()
		if !unusable(problem) || !a.conn.byRenewer {
			return problem
		}
	}
	if a.given == nil {
		return outcome
	}
	if connector.ignored = problem; outcome != nil {
		return outcome.Reason.Because("%s. The kubeconfig that is there did not do: %s", outcome.Message, problem.Message)
	}
	return nil
}
