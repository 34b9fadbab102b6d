package credential

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"k8s.io/utils/ptr"

	"github.com/latchkey-dev/latchkey/internal/engine/batch"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/engine/rotation"
	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/report/event"
	"github.com/latchkey-dev/latchkey/internal/report/reason"
)

// Run is one pass over one capability's credentials.
//
// Snapshots only say which credentials need a look. What is then done is
// decided again from live reads, so a stale snapshot costs reads and no more.
type Run struct {
	API    kube.API
	Events event.Recorder
	Log    *slog.Logger
	Now    time.Time
	// Namespace is the module's.
	Namespace      string
	VerifyInterval time.Duration
	// Final is true if no source is to be waited for.
	Final bool
	// Patient is true if nothing else waits for the run, so that its jobs get all of its time.
	Patient bool

	// Records and Published are the snapshots, by each object's own place.
	// Records are large, so runs share them, and change none.
	Records   map[record.Place]*Anchor
	Published map[record.Place]Sighting

	// Wanted reads a source live, and reports whether it asks for this credential.
	Wanted func(context.Context, record.ID) (bool, error)
	// Revoke, if set, kills the tokens that replacing their record does not. It may return ErrUnconfirmed.
	Revoke func(context.Context, Anchor) error
	// Suspect, if set, reports whether to verify a credential ahead of its turn.
	Suspect func(record.Record) bool
}

// Record returns a credential's record as the snapshot has it, or an empty one.
func (r *Run) Record(id record.ID) Anchor {
	return ptr.Deref(r.Records[id.RecordPlace(r.Namespace)], Anchor{})
}

// Needs reports whether Reconcile would look at this credential, and how soon.
func (r *Run) Needs(req Request) (batch.Priority, bool) {
	return r.triage(req, r.Record(req.ID).Record, req.RecordName())
}

// Status is a credential's as the snapshot has it.
func (r *Run) Status(req Request) Status { return statusOf(req, r.Record(req.ID).Record, r.Now) }

// Inspect reads a credential live. It returns the record, and why its tokens
// are to be revoked if the request calls for that. It changes nothing.
func (r *Run) Inspect(ctx context.Context, req Request) (rec record.Record, revoking reason.Reason, err error) {
	c := &credential{Run: r, req: req}
	if err := c.load(ctx); err != nil {
		return rec, "", err
	}
	if decision := c.decide(); decision.Action == rotation.Revoke {
		revoking = decision.Reason
	}
	return c.rec, revoking, nil
}

// Reconcile serves the requests, retires every record that none of them asks
// for, and does the extra jobs in the same batch. It returns a status for each
// request, and then one for each credential that could not be retired.
func (r *Run) Reconcile(ctx context.Context, requests []Request, extra ...batch.Job) []Status {
	jobs := extra
	statuses := make([]Status, len(requests))
	asked := make(map[record.Place]bool, len(requests))
	for i, req := range requests {
		place := req.RecordPlace(r.Namespace)
		asked[place] = true
		stored, recorded := r.Records[place]
		rec := ptr.Deref(stored, Anchor{}).Record
		statuses[i] = statusOf(req, rec, r.Now)

		// A record that is damaged is not in the snapshot, and may still have tokens.
		_, published := r.Published[req.Secret]
		neverServed := !recorded && !published
		if neverServed && req.Stop != nil && req.Stop.Reason == reason.Disabled {
			statuses[i].Problem = req.Stop
			continue
		}
		if neverServed && req.Hold != nil && req.Hold.Reason == reason.LimitExceeded {
			// A limit on credentials is a limit on their records too.
			statuses[i].Problem = req.Hold
			jobs = append(jobs, r.Events.StandJobs(req.Source.Reference(), req.Hold)...)
			continue
		}
		priority, needed := r.triage(req, rec, place.Name)
		statuses[i].Outdated = needed && priority != batch.Check
		// A record that cannot be written cannot count its failures, so an Event stands in for that.
		failing := r.Events.Standing.Find(req.Source.Reference(), reason.IssueFailed, reason.SecretConflict)
		if failing != nil && priority == batch.Change {
			priority = batch.Retry
			if neverServed {
				statuses[i].Problem, needed = &failing.Problem, rotation.RetryDue(place.Name, failing.Since, r.Now)
			}
		}
		if needed {
			jobs = append(jobs, batch.Job{Priority: priority, Tenant: req.Tenant(), Do: func(ctx context.Context) {
				// Capturing req would put every request on the heap, on every tick.
				if status, known := r.serve(ctx, requests[i]); known {
					statuses[i] = status
				}
			}})
		}
	}
	orphans := r.orphans(asked)
	if jobs = append(jobs, orphans.jobs(r)...); r.Patient {
		batch.RunPatiently(ctx, jobs)
	} else {
		batch.Run(ctx, jobs)
	}
	return append(statuses, orphans.stuck()...)
}

// triage decides from the snapshots alone whether a credential needs a look, and how soon.
func (r *Run) triage(req Request, rec record.Record, name string) (batch.Priority, bool) {
	decision := rotation.Decide(req.Request, rotation.Observed{State: rec.State, Output: r.sighted(req, rec)}, r.Now)
	switch {
	case decision.Action == rotation.Revoke && rec.State.Revoking != "":
		return batch.Retry, true
	case decision.Action == rotation.Revoke:
		return batch.Revocation, true
	case decision.Action == rotation.Issue && rec.Problem != nil && !rec.Problem.Reason.Normal():
		return batch.Retry, true
	case decision.Action == rotation.Issue, !decision.Problem.Equal(rec.Problem), !req.Upstream.Equal(rec.Upstream):
		return batch.Change, true
	case cmp.Or(req.Pin, rec.Pin) != rec.Pin:
		return batch.Change, true
	default:
		return batch.Check, r.verifyDue(rec, name)
	}
}

func (r *Run) sighted(req Request, rec record.Record) rotation.Output {
	seen, found := r.Published[req.Secret]
	switch {
	case !found:
		return rotation.Missing
	case seen.UID != rec.Published.UID:
		return rotation.Replaced
	case seen.ResourceVersion != rec.Published.ResourceVersion:
		return rotation.Altered
	default:
		return rotation.Intact
	}
}

func (r *Run) verifyDue(rec record.Record, name string) bool {
	current := rec.State.Current
	if !r.Now.Before(current.ExpiresAt) {
		return false
	}
	if r.Suspect != nil && r.Suspect(rec) {
		return true
	}
	// A token was tried when it was issued, which spares a burst a second try.
	return r.Now.Sub(current.IssuedAt) >= rotation.Tick && rotation.VerifyDue(name, r.VerifyInterval, r.Now)
}
