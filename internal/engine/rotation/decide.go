package rotation

import (
	"cmp"
	"time"

	"github.com/latchkey-dev/latchkey/internal/report/reason"
)

type input struct {
	Desired
	Observed
	now time.Time
}

// A check returns the reason for which it is named, or nothing.
type check func(input) reason.Reason

// Revocation is checked first and whatever else is wrong, so that a broken
// spec never stands between a user and a leaked token.
var revocations = []check{
	revocationUnfinished,
	stopped,
	sourceReplaced,
	revokeRequested,
	interrupted,
	secretDeleted,
	identityChanged,
	lifetimeReduced,
}

var issuances = []check{
	nothingCurrent,
	expired,
	rotateRequested,
	specChanged,
	due,
	// Last, because a token that was published and not recorded looks like an edit.
	secretAltered,
}

// Decide says what to do with a credential at the given time.
func Decide(desired Desired, seen Observed, now time.Time) Decision {
	in := input{Desired: desired, Observed: seen, now: now}
	if seen.State.Live {
		if why := first(revocations, in); why != "" {
			return Decision{Action: Revoke, Reason: why}
		}
	}
	if problem := cmp.Or(in.Stopped(in.now), desired.Holds.First(), seen.Obstacle); problem != nil {
		return refuse(problem)
	}
	why := first(issuances, in)
	if why == "" {
		return Decision{Action: Keep}
	}
	if problem := backingOff(in, why); problem != nil {
		return refuse(problem)
	}
	return Decision{Action: Issue, Reason: why}
}

func first(checks []check, in input) reason.Reason {
	for _, check := range checks {
		if why := check(in); why != "" {
			return why
		}
	}
	return ""
}

func refuse(problem *reason.Problem) Decision {
	return Decision{Action: Refuse, Reason: problem.Reason, Problem: problem}
}

func when(found bool, why reason.Reason) reason.Reason {
	if found {
		return why
	}
	return ""
}

// Stopped returns why the request may have no token at all, if that is so.
func (r Desired) Stopped(now time.Time) *reason.Problem {
	if !r.Deadline.IsZero() && !now.Before(r.Deadline) {
		return reason.Ended.Because("access ended at %s", r.Deadline.UTC().Format(time.RFC3339))
	}
	return r.Stops.First()
}

func revocationUnfinished(in input) reason.Reason { return in.State.Revoking }

func stopped(in input) reason.Reason {
	if problem := in.Stopped(in.now); problem != nil {
		return problem.Reason
	}
	return ""
}

func sourceReplaced(in input) reason.Reason {
	return when(in.SourceUID != in.State.SourceUID, reason.SourceReplaced)
}

func revokeRequested(in input) reason.Reason {
	return when(in.Revoke != "" && in.Revoke != in.State.Revoke, reason.RevokeRequested)
}

// interrupted finds a first token that may have been made, and was not published.
func interrupted(in input) reason.Reason {
	return when(in.Output == Missing && in.State.LiveUntil.IsZero(), reason.Interrupted)
}

func secretDeleted(in input) reason.Reason {
	return when(in.Output == Missing || in.Output == Replaced, reason.SecretDeleted)
}

func identityChanged(in input) reason.Reason {
	return when(in.Identity != "" && in.Identity != in.State.Identity, reason.IdentityChanged)
}

func lifetimeReduced(in input) reason.Reason {
	shorter := in.Lifetime.Shortens(in.State.Lifetime)
	outlives := !in.Deadline.IsZero() && in.Deadline.Before(in.State.Current.ExpiresAt) &&
		(in.State.Deadline.IsZero() || in.Deadline.Before(in.State.Deadline))
	return when(shorter || outlives, reason.LifetimeReduced)
}

func nothingCurrent(in input) reason.Reason {
	return when(in.State.Current.IsZero(), cmp.Or(in.State.Reason, reason.Created))
}

func expired(in input) reason.Reason {
	return when(!in.State.Current.Valid(in.now), reason.Expired)
}

func rotateRequested(in input) reason.Reason {
	return when(in.Rotate != "" && in.Rotate != in.State.Rotate, reason.RotateRequested)
}

func specChanged(in input) reason.Reason {
	same := in.Content == in.State.Content && in.Lifetime == in.State.Lifetime && in.Deadline.Equal(in.State.Deadline)
	return when(!same, reason.SpecChanged)
}

func due(in input) reason.Reason {
	return when(!in.now.Before(in.State.Current.RenewAt), reason.Due)
}

func secretAltered(in input) reason.Reason {
	return when(in.Output != Intact, reason.SecretAltered)
}

// backingOff delays an attempt that just failed, unless the user has since
// changed something, and a repair that keeps being undone.
func backingOff(in input, why reason.Reason) *reason.Problem {
	if failure := in.State.Failure; failure.Delays(in.Digest(), in.now) {
		return failure.Problem
	}
	if isRepair(why) && in.State.Repairs.delays(in.now) {
		return reason.SecretContended.Because(
			"something keeps changing or deleting the published Secret, so repairs are delayed: " +
				"find the writer in its managedFields or the audit log, and stop it")
	}
	return nil
}

func isRepair(why reason.Reason) bool {
	return why == reason.SecretAltered || why == reason.SecretDeleted
}
