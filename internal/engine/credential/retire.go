package credential

import (
	"context"
	"errors"

	"github.com/latchkey-dev/latchkey/internal/engine/batch"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/report/reason"
)

// orphan is a record that no source asks for.
type orphan struct {
	record.ID
	// failing is what an Event says of an earlier attempt to retire it, and failed what came of this run's.
	failing, failed *reason.Problem
	tried           bool
}

type orphans []*orphan

func (r *Run) orphans(asked map[record.Place]bool) (all orphans) {
	for place, rec := range r.Records {
		if asked[place] || (!rec.State.Live && r.awaitsSource(rec.Record, r.Published[rec.Secret])) {
			continue
		}
		o := &orphan{ID: rec.ID}
		if standing := r.Events.Standing.Find(rec.Source.Reference(), reason.RevokeFailed); standing != nil {
			o.failing = &standing.Problem
		}
		all = append(all, o)
	}
	return all
}

func (all orphans) jobs(r *Run) (jobs []batch.Job) {
	for _, o := range all {
		priority := batch.Revocation
		if o.failing != nil {
			priority = batch.Retry
		}
		jobs = append(jobs, batch.Job{Priority: priority, Tenant: o.Tenant(), Do: func(ctx context.Context) { o.failed, o.tried = r.retire(ctx, o.ID), true }})
	}
	return jobs
}

// stuck includes those that the run did not get to, so that their alerts stand. A tenant can
// forge their Events, so they count only if an attempt for the same tenant has really failed.
func (all orphans) stuck() (statuses []Status) {
	troubled := map[string]bool{}
	for _, o := range all {
		troubled[o.Tenant()] = troubled[o.Tenant()] || o.failed != nil
	}
	for _, o := range all {
		problem := o.failed
		if !o.tried && troubled[o.Tenant()] {
			problem = o.failing
		}
		if problem != nil {
			statuses = append(statuses, Status{ID: o.ID, Problem: problem})
		}
	}
	return statuses
}

// retire revokes and removes a credential that its source no longer asks for.
func (r *Run) retire(ctx context.Context, id record.ID) *reason.Problem {
	c := &credential{Run: r, req: Request{ID: id}}
	err := c.retire(ctx)
	if err == nil || kube.Stale(err) {
		return nil
	}
	problem := reason.RevokeFailed.Because("the credential in Secret %s could not be removed, and will be tried again: %v", id.Secret, err)
	r.Events.Stand(ctx, id.Source.Reference(), problem)
	return problem
}

func (c *credential) retire(ctx context.Context) error {
	if wanted, err := c.Wanted(ctx, c.req.ID); err != nil || wanted {
		return err
	}
	if err := c.load(ctx); err != nil {
		return err
	}
	// The Secret goes first, because only the record leads back to it.
	var leftOver error
	if c.ours() && c.awaitsSource(c.rec, Sight(c.published)) {
		return c.revokeAndKeep(ctx)
	}
	if c.ours() {
		leftOver = kube.Delete(ctx, c.API, c.published)
	}
	if c.stored == nil || (leftOver != nil && !c.rec.State.Live) {
		return leftOver
	}
	if err := c.revoke(ctx, reason.SourceRemoved); err != nil {
		return errors.Join(err, leftOver)
	}
	if leftOver != nil {
		return errors.Join(leftOver, c.save(ctx))
	}
	return nil
}

// awaitsSource reports whether a Secret has just been restored, which gave it another UID than its record has.
// Deleting it can do harm that its source would not undo, as it does to Argo CD's Applications.
func (r *Run) awaitsSource(rec record.Record, published Sighting) bool {
	return !r.Final && rec.Published.UID != "" && rec.Published.UID != published.UID && record.JustArrived(published.CreatedAt, r.Now)
}

func (c *credential) revokeAndKeep(ctx context.Context) error {
	if !c.rec.State.Live {
		return nil
	}
	if err := c.revoke(ctx, reason.SourceReplaced); err != nil {
		return err
	}
	return c.save(ctx)
}
