package login

import (
	"cmp"
	"slices"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/engine/account"
	"github.com/latchkey-dev/latchkey/internal/engine/credential"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/report/condition"
	"github.com/latchkey-dev/latchkey/internal/report/reason"
)

// State is where an access's logins stand.
type State struct {
	credential.Status
	// Shown is that as the object's status has it.
	Shown v1alpha1.LoginsStatus
}

// State reads the result of the plan that AddTo returned. It is nil for an access that has no logins, and no token of an earlier one.
func (l Logins) State(plan account.Plan, result account.Result) *State {
	unrevoked := unrevoked(result, l.surviving(plan, result.Ledger))
	if len(l.Spec.Logins) == 0 && unrevoked == nil {
		return nil
	}
	var unpublished *reason.Problem
	if _, _, entry := fixed(l.Source, l.Account.Namespace, l.gateway.pass.Namespace); result.Outdated || !result.Has(entry.Ref) {
		unpublished = reason.Pending.Because("the logins are being given to the gateway")
	}
	// The first is shown. What its author has to correct comes before what is only awaited.
	problem := cmp.Or(unrevoked, l.stop, l.mistake, l.hold, result.Problem, l.gateway.unready, unpublished)

	state := &State{
		Status: credential.Status{
			ID: record.ID{Capability: l.gateway.pass.View.Capability, Source: l.Source}, Ready: problem == nil, Problem: problem, Outdated: result.Outdated,
		},
		Shown: v1alpha1.LoginsStatus{Ready: problem == nil, RevokedAt: condition.Time(result.Ledger.Logins.RevokedAt)},
	}
	if problem != nil {
		state.Shown.Reason, state.Shown.Message = string(problem.Reason), problem.Message
	}
	if l.Shown != nil {
		state.Shown.LastHandledRevoke, state.Shown.RevokedAt = l.Shown.LastHandledRevoke, cmp.Or(state.Shown.RevokedAt, l.Shown.RevokedAt)
	}
	if unrevoked == nil {
		state.Shown.LastHandledRevoke = cmp.Or(l.Desired.Revoke, state.Shown.LastHandledRevoke)
	}
	return state
}

// Unrevoked is a problem if the result is that of a source which is gone, and has left an anchor behind.
func Unrevoked(result account.Result) *reason.Problem { return unrevoked(result, nil) }

func unrevoked(result account.Result, surviving []record.Login) *reason.Problem {
	doomed := func(made record.Made) bool {
		return made.Kind == account.Anchor && !slices.ContainsFunc(surviving, func(kept record.Login) bool { return anchorOf(kept) == made.Ref })
	}
	if result.Problem == nil || !slices.ContainsFunc(result.Ledger.Made, doomed) {
		return nil
	}
	return reason.RevokeFailed.Because("the tokens of a login still work, and revoking them will be tried again: %s", result.Problem.Message)
}
