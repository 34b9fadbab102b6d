package credential

import (
	"cmp"
	"time"

	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/engine/rotation"
	"github.com/latchkey-dev/latchkey/internal/report/reason"
)

// Status is the observed state of one credential.
type Status struct {
	record.ID
	rotation.Times
	// Ready is true while the published Secret holds a valid token.
	Ready bool
	// Problem may be set while Ready is true: a renewal is failing.
	Problem *reason.Problem
	// Outdated is true if there is work that this run did not get to.
	Outdated bool
}

// Statuses are those of one run's credentials.
type Statuses map[record.ID]Status

// StatusOf is the one test of whether a credential is Ready.
func StatusOf(req Request, rec record.Record, now time.Time) Status {
	state := rec.State
	contended := rec.Problem != nil && rec.Problem.Reason == reason.SecretContended
	return Status{
		ID:      req.ID,
		Times:   state.Current,
		Ready:   state.Current.Valid(now) && state.Revoking == "" && state.SourceUID == req.SourceUID && !contended,
		Problem: cmp.Or(rec.Problem, req.Notice, rec.Upstream.Problem),
	}
}

// Readiness is all that can keep a source from being Ready.
type Readiness struct {
	// Held is what keeps all of its credentials from being issued.
	Held *reason.Problem
	// Rights is what is wrong with its account or its grants.
	Rights      *reason.Problem
	Credentials []Status
}

// unreadiness is what a source's Ready condition shows. The first that applies wins.
var unreadiness = []func(Readiness) *reason.Problem{
	func(r Readiness) *reason.Problem { return r.first(stopped) },
	func(r Readiness) *reason.Problem { return r.Held },
	func(r Readiness) *reason.Problem { return r.Rights },
	func(r Readiness) *reason.Problem { return r.first(Status.Unready) },
}

// Problem is why the source is not Ready, or nil.
func (r Readiness) Problem() *reason.Problem {
	for _, check := range unreadiness {
		if problem := check(r); problem != nil {
			return problem
		}
	}
	return nil
}

func (r Readiness) first(check func(Status) *reason.Problem) (problem *reason.Problem) {
	for _, status := range r.Credentials {
		problem = cmp.Or(problem, check(status))
	}
	return problem
}

// Unready is why the credential is not as it was asked for, or nil. A renewal
// that is failing does not count while the token is valid.
func (s Status) Unready() *reason.Problem {
	switch {
	case !s.Ready:
		return cmp.Or(s.Problem, reason.Pending.Because("Secret %s has no valid token yet", s.Secret))
	case s.Problem != nil && s.Problem.Reason == reason.InvalidSpec:
		return s.Problem
	default:
		return nil
	}
}

// stopped is why the user's own wish leaves a credential without a token, or why that wish has not been met.
func stopped(s Status) *reason.Problem {
	if s.Problem != nil && (s.Problem.Reason.Stopped() || s.Problem.Reason == reason.RevokeFailed) {
		return s.Problem
	}
	return nil
}
