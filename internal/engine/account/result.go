package account

import (
	"cmp"

	"github.com/latchkey-dev/latchkey/internal/engine/credential"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/engine/rotation"
	"github.com/latchkey-dev/latchkey/internal/report/reason"
)

// Result is where a plan stands.
type Result struct {
	// Account has no UID unless tokens may be made for it.
	Account ID
	// Problem is why the plan has not been carried out in full.
	Problem *reason.Problem
	// Outdated is true if this run did not get to the plan.
	Outdated bool
	// Ledger is as the run last saw it.
	Ledger record.Ledger
}

// Result reads from a ledger where a plan with this digest stands.
func (p Plan) Result(ledger record.Ledger, digest string) Result {
	result := Result{Problem: ledger.Failure.Problem, Outdated: digest != cmp.Or(ledger.Failure.Terms, ledger.Applied), Ledger: ledger}
	if !p.Supersedes(ledger) {
		result.Account = ID{Place: p.Account, UID: ledger.Find(NewAccount(p.Account).Ref).UID}
	}
	return result
}

// Has reports whether an object was there when it was last looked at.
func (r Result) Has(ref record.Ref) bool { return r.Ledger.Find(ref).UID != "" }

// User is the name that the account logs in with, if it exists.
func (r Result) User() string {
	if r.Account.UID == "" {
		return ""
	}
	return User(r.Account.Place)
}

// Attach ties a request to the account. A first token waits for all of its
// grants, but one grant's trouble does not stop a credential in use from renewing.
func (r Result) Attach(req *credential.Request, state rotation.State, missing *reason.Problem) {
	if !r.Outdated {
		req.Identity = string(r.Account.UID)
	}
	incomplete := cmp.Or(r.Problem, missing)
	req.Notice = incomplete
	if r.Account.UID == "" || r.Outdated {
		req.Holds.Add(rotation.NoRights, cmp.Or(incomplete, reason.Pending.Because("the account and its bindings are being made")))
	} else if state.Reason == "" {
		req.Holds.Add(rotation.NoRights, incomplete)
	}
}
