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

func statusOf(req Request, rec record.Record, now time.Time) Status {
	status := Status{ID: req.ID, Times: rec.State.Current, Problem: cmp.Or(rec.Problem, req.Notice, rec.Upstream.Problem)}
	status.Ready = now.Before(status.ExpiresAt) && rec.State.Revoking == "" && rec.State.SourceUID == req.SourceUID
	if p := rec.Problem; p != nil && p.Reason == reason.SecretContended {
		status.Ready = false
	}
	return status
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

// Stopped is why the user's own wish leaves the credential without a token, or
// why that wish has not been met. It is reported ahead of any other fault.
func (s Status) Stopped() *reason.Problem {
	if s.Problem != nil && (s.Problem.Reason.Stopped() || s.Problem.Reason == reason.RevokeFailed) {
		return s.Problem
	}
	return nil
}
