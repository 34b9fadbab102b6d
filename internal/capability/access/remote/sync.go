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
func (v *visit) sync(ctx context.Context, ways *connector) *reason.Problem {
	want := wanted{plan: v.plan(), grants: v.Access.Spec.Grants, outputs: v.Access.Spec.Outputs, spec: v.spec(), connect: v.Connect}
	revoked := want.plan.Supersedes(v.book.Ledger)
	earlier := slices.ContainsFunc(v.book.Made, replacedRenewer(&v.book.Ledger))
	problem := v.link.explain(v.site(v.link).sync(ctx, want))
	if earlier && !slices.ContainsFunc(v.book.Made, replacedRenewer(&v.book.Ledger)) {
		v.Events.Emit(ctx, v.Access.Source.Reference(), reason.Revoked.Because("revoked every earlier token of Latchkey's own in the target"))
	}
	if !v.link.byRenewer || (want.spec.SelfRenew && !beyondRenewer(problem)) {
		return problem
	}
	if revoked && !unusable(problem) {
		// The new tokens come first, and do not wait for a stranger's slow server.
		return problem
	}
	return v.asUser(ctx, ways, problem, func(ctx context.Context, at site) error { return at.sync(ctx, want) })
}

func beyondRenewer(problem *reason.Problem) bool {
	return problem != nil && (problem.Reason == reason.KubeconfigNeeded || problem.Reason == reason.Forbidden)
}

// asUser repeats a step with the user's kubeconfig. If that is of no use, the renewer's outcome stands.
func (v *visit) asUser(ctx context.Context, ways *connector, outcome *reason.Problem, step func(context.Context, site) error) *reason.Problem {
	ctx, cancel := context.WithTimeout(ctx, userTimeout)
	defer cancel()
	user, problem := ways.asUser(ctx)
	if problem == nil {
		problem = user.explain(step(ctx, v.site(user)))
		if v.book.Target.Renewer == "" {
			user, v.link = v.link, user
		}
		user.Close()
		if !unusable(problem) || !v.link.byRenewer {
			return problem
		}
	}
	if v.given == nil {
		return outcome
	}
	if ways.ignored = problem; outcome != nil {
		return outcome.Reason.Because("%s. The kubeconfig that is there did not do: %s", outcome.Message, problem.Message)
	}
	return nil
}
