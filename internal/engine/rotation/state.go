package rotation

import (
	"cmp"
	"time"

	"github.com/latchkey-dev/latchkey/internal/report/reason"
)

// State is what a record remembers of its credential. The zero State has issued nothing.
type State struct {
	Terms
	// Live is true from before the first token is made until all are revoked.
	Live bool `json:"live,omitempty"`
	// LiveUntil is when the last of them expires.
	LiveUntil time.Time `json:"liveUntil,omitzero"`
	// Current has the times of the published token, and is zero if that one is dead.
	Current Times `json:"current,omitzero"`
	// Reason is why Current was issued or, if there is none, why the next will be.
	Reason reason.Reason `json:"reason,omitempty"`
	// Revoking is the reason for a revocation that has not succeeded yet.
	Revoking reason.Reason `json:"revoking,omitempty"`

	Failure Failure `json:"failure,omitzero"`
	Repairs Repairs `json:"repairs,omitzero"`
}

// Opened is the state to store before a token is made, so that a crash cannot
// leave a token that no later revocation covers.
func (s State) Opened(desired Desired) State {
	s.Live = true
	s.SourceUID, s.Identity = desired.SourceUID, desired.Identity
	s.Revoke = cmp.Or(desired.Revoke, s.Revoke)
	if s.Lifetime != desired.Lifetime {
		// Without its content, the state still calls for a rotation after a crash.
		s.Lifetime, s.Content = desired.Lifetime, ""
	}
	return s
}

// Issued is the state once a token has been published.
func (s State) Issued(desired Desired, why reason.Reason, times Times) State {
	next := State{Terms: desired.Terms, Live: true, LiveUntil: times.ExpiresAt, Current: times, Reason: why}
	if s.LiveUntil.After(next.LiveUntil) {
		next.LiveUntil = s.LiveUntil
	}
	// Removing a trigger annotation does nothing, so its last value is kept.
	next.Rotate, next.Revoke = cmp.Or(desired.Rotate, s.Rotate), cmp.Or(desired.Revoke, s.Revoke)
	if times.IssuedAt.Sub(s.Repairs.At) < 2*maxRepairDelay {
		next.Repairs = s.Repairs
	}
	if isRepair(why) {
		next.Repairs = Repairs{Count: next.Repairs.Count + 1, At: times.IssuedAt}
	}
	return next
}

// Revoked is the state once every token is dead.
func (s State) Revoked(desired Desired, why reason.Reason) State {
	s.Live, s.LiveUntil, s.Revoking, s.Current, s.Reason = false, time.Time{}, "", Times{}, why
	s.Revoke = cmp.Or(desired.Revoke, s.Revoke)
	stop := desired.Stops.First()
	if why == reason.Ended || why == reason.APICredential || why == reason.SourceRemoved || (stop != nil && why == stop.Reason) {
		s.Reason = reason.Resumed
	}
	return s
}

// Rejected is the state once the API server has refused the published token.
func (s State) Rejected() State {
	s.Current, s.Reason = Times{}, reason.TokenRejected
	return s
}

// Failed is the state after a failed attempt to issue.
func (s State) Failed(desired Desired, problem *reason.Problem, now time.Time) State {
	s.Failure = s.Failure.Again(desired.Digest(), problem, now)
	return s
}
