package credential

import (
	"context"

	"k8s.io/utils/ptr"

	"github.com/latchkey-dev/latchkey/internal/engine/batch"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/engine/rotation"
	"github.com/latchkey-dev/latchkey/internal/report/reason"
)

// Run brings one capability's credentials in line with their requests.
//
// Snapshots only say which credentials need a look. What is then done is
// decided again from live reads, so a stale snapshot costs reads and no more.
type Run struct {
	*View
	wanted       Wanted
	revokeTokens func(context.Context, record.Stored) error
	suspect      func(record.Record) bool
	budget       batch.Budget
}

// Wanted reads a source live, and reports whether it asks for this credential.
type Wanted func(context.Context, record.ID) (bool, error)

// Option is what some capabilities add to a Run.
type Option func(*Run)

// NewRun returns a run that is ready to reconcile.
func NewRun(view *View, wanted Wanted, options ...Option) *Run {
	r := &Run{
		View: view, wanted: wanted, budget: batch.Main,
		revokeTokens: func(context.Context, record.Stored) error { return nil },
		suspect:      func(record.Record) bool { return false },
	}
	for _, option := range options {
		option(r)
	}
	return r
}

// WithRevoke kills the tokens that replacing their record does not. It may return ErrUnconfirmed.
func WithRevoke(revoke func(context.Context, record.Stored) error) Option {
	return func(r *Run) { r.revokeTokens = revoke }
}

// WithSuspect picks the credentials to verify ahead of their turn.
func WithSuspect(suspect func(record.Record) bool) Option {
	return func(r *Run) { r.suspect = suspect }
}

// WithBudget gives the run's jobs another time than batch.Main.
func WithBudget(budget batch.Budget) Option { return func(r *Run) { r.budget = budget } }

// Reconcile serves the requests, retires every record that none of them asks for, and does the extra
// jobs in the same batch. It returns a status for each request, and for each credential that could not be retired.
func (r *Run) Reconcile(ctx context.Context, requests []Request, extra ...batch.Job) Statuses {
	jobs := extra
	// Each job writes only its own element.
	found := make([]Status, len(requests))
	asked := make(map[record.Place]bool, len(requests))
	for i := range requests {
		req := &requests[i]
		place := r.RecordPlace(req.ID)
		asked[place] = true
		if job := r.plan(ctx, req, place, &found[i]); job.Do != nil {
			jobs = append(jobs, job)
		}
	}
	orphans := r.orphans(ctx, asked)
	r.budget.Run(ctx, r.Log, append(jobs, orphans.jobs(r)...))

	statuses := make(Statuses, len(found))
	for _, status := range append(found, orphans.stuck()...) {
		statuses[status.ID] = status
	}
	return statuses
}

// plan sets a credential's status from the snapshots, and returns any job for it, which sets that again.
func (r *Run) plan(ctx context.Context, req *Request, place record.Place, status *Status) batch.Job {
	stored, recorded := r.Records[place]
	rec := ptr.Deref(stored, record.Stored{}).Record
	*status = StatusOf(*req, rec, r.Now)

	// A record that is damaged is not in the snapshot, and may still have tokens.
	_, published := r.Published[req.Secret]
	neverServed, held := !recorded && !published, req.Holds.First()
	switch {
	case neverServed && req.Stops.Is(rotation.TurnedOff):
		status.Problem = req.Stops.First()
		r.skipped(ctx, req.ID, "the capability is turned off")
		return batch.Job{}
	case neverServed && held != nil && held.Reason == reason.LimitExceeded:
		status.Problem = held
		r.skipped(ctx, req.ID, "past a limit, a source gets no record either")
		return r.reportOnce(req.Source, held)
	}

	work := r.work(*req, rec, place.Name)
	work.CheckDue = work.CheckDue || r.suspected(rec)
	status.Outdated = work.Pending()
	// A record that cannot be written cannot count its failures, so an Event does that.
	failing := r.Events.Lasting.Find(req.Source.Reference(), reason.IssueFailed, reason.SecretConflict)
	if failing != nil && work.Priority() == batch.Change {
		work.Failing = true
		if neverServed {
			status.Problem, work.BackingOff = &failing.Problem, !rotation.RetryDue(place.Name, failing.Since, r.Now)
		}
	}
	if why := work.Skip(); why != "" {
		r.skipped(ctx, req.ID, why)
		return batch.Job{}
	}
	return batch.Job{Priority: work.Priority(), Tenant: r.Tenant(req.ID), Do: func(ctx context.Context) {
		if served, known := r.serve(ctx, *req); known {
			*status = served
		}
	}}
}

func (r *Run) suspected(rec record.Record) bool {
	return rec.State.Current.Valid(r.Now) && r.suspect(rec)
}

func (r *Run) reportOnce(source record.Source, problem *reason.Problem) batch.Job {
	if r.Events.Reported(source.Reference(), problem) {
		return batch.Job{}
	}
	report := func(ctx context.Context) { r.Events.EmitOnce(ctx, source.Reference(), problem) }
	return batch.Job{Priority: batch.Check, Tenant: source.Namespace, Do: report}
}
