package remote

import (
	"time"

	"github.com/latchkey-dev/latchkey/internal/engine/batch"
	"github.com/latchkey-dev/latchkey/internal/engine/rotation"
)

// Lifecycle is how far a source has got.
type Lifecycle int

// The stages of a source.
const (
	Wanted Lifecycle = iota
	// Ended is past expiresAt. The object and its outputs stay.
	Ended
	// Gone is deleted, or replaced by another of the same name.
	Gone
)

// LedgerState is how far a source's ledger can be relied on.
type LedgerState int

// The states of a ledger.
const (
	// Unwritten is no ledger, and no sign that there ever was one.
	Unwritten LedgerState = iota
	// Lost is none that lists what other objects show to have been made.
	Lost
	Open
	// Closed is one whose teardown is over.
	Closed
)

// Situation is all that the decision goes by.
type Situation struct {
	Source Lifecycle
	Ledger LedgerState
	// Admitted is true if the spec has passed admission.
	Admitted bool
	// Restoring is true while a restore may still bring the source, or its ledger.
	Restoring bool

	// Prompted is a new kubeconfig, or an order to abandon the target. It cuts a back-off short.
	Prompted bool
	// Failure is the ledger's, and Plan the digest of what is wanted now.
	Failure rotation.Failure
	Plan    string
	// Down is true if that failure left no connection.
	Down bool

	// Unapplied is true if the account or its rights may differ from the plan.
	Unapplied bool
	// Revoking is true if something that should be dead may still work.
	Revoking bool
	// TokensDue is true if a credential needs a look, or a token may have been left behind.
	TokensDue bool
	// CheckDue is true in the target's slot of each verifyInterval.
	CheckDue bool
}

// Action is what to do in a target.
type Action int

// The actions. After each but Wait, the credentials are served over the connection that it leaves, if any.
const (
	// Wait touches nothing.
	Wait Action = iota
	// Rest makes no connection.
	Rest
	// Connect kills the tokens that no record stands for, and changes nothing else.
	Connect
	// Sync also brings the account, its bindings and the renewer in line with the plan.
	Sync
	// Rebuild reads from the target what a lost ledger knew. Then decide again.
	Rebuild
	// Teardown removes all that was made there.
	Teardown
	// Forget removes the records and the ledger, and lets the source go.
	Forget
)

// Decide says what to do in a target at the given time.
func Decide(s Situation, now time.Time) Action {
	nothingThere := s.Ledger == Unwritten || s.Ledger == Closed
	switch {
	case s.Restoring && (s.Ledger == Unwritten || s.Ledger == Lost):
		return Wait
	case nothingThere && s.Source == Gone:
		return Forget
	case nothingThere && (s.Source == Ended || !s.Admitted):
		return Rest
	case nothingThere:
		return Sync
	case s.Restoring:
		// A teardown would delete the renewer, which nothing in a backup can replace.
		return Connect
	case s.backingOff(now):
		return Rest
	case s.Ledger == Lost:
		return Rebuild
	case s.Source != Wanted:
		return Teardown
	case s.Unapplied, s.Prompted, s.CheckDue, s.Failure.Problem != nil:
		return Sync
	case s.Revoking, s.TokensDue:
		return Connect
	default:
		return Rest
	}
}

func (s Situation) backingOff(now time.Time) bool {
	switch {
	case s.Prompted:
		return false
	case s.Source == Wanted && s.Ledger == Open && !s.Down && s.TokensDue:
		// One grant's trouble does not stop the tokens.
		return false
	case s.Revoking, s.Source != Wanted:
		return s.Failure.DelaysRevocation(s.Plan, now)
	default:
		return s.Failure.Delays(s.Plan, now)
	}
}

// priority orders the turns of different targets. A renewal has hours, and counts as a check.
func (s Situation) priority(now time.Time) batch.Priority {
	var work batch.Work
	if action := Decide(s, now); action != Wait && action != Rest && !s.Restoring {
		work = batch.Work{
			Revokes: s.Revoking || action == Teardown,
			Changes: action == Rebuild || (action == Sync && (s.Ledger != Open || s.Unapplied)),
			Failing: s.Down && s.Failure.Terms == s.Plan,
		}
	}
	return work.Priority()
}
