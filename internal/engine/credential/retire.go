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
	tenant string
	// failing is what an Event says of an earlier attempt to retire it, and failed what came of this run's.
	failing, failed *reason.Problem
	tried           bool
}

type orphans []*orphan

func (r *Run) orphans(ctx context.Context, asked map[record.Place]bool) (all orphans) {
	for place, rec := range r.Records {
		if asked[place] {
			continue
		}
		if !rec.State.Live && r.awaitsSource(rec.Record, r.Published[rec.Secret]) {
			r.skipped(ctx, rec.ID, "its Secret was just restored, and its source may follow")
			continue
		}
		o := &orphan{ID: rec.ID, tenant: r.Tenant(rec.ID)}
		if lasting := r.Events.Lasting.Find(rec.Source.Reference(), reason.RevokeFailed); lasting != nil {
			o.failing = &lasting.Problem
		}
		all = append(all, o)
	}
	return all
}

func (all orphans) jobs(r *Run) (jobs []batch.Job) {
	for _, o := range all {
		work := batch.Work{Revokes: true, Failing: o.failing != nil}
		retire := func(ctx context.Context) { o.failed, o.tried = r.retire(ctx, o.ID), true }
		jobs = append(jobs, batch.Job{Priority: work.Priority(), Tenant: o.tenant, Do: retire})
	}
	return jobs
}

// stuck includes those that the run did not get to, so that their alerts stand. A tenant can
// forge their Events, so they count only if an attempt for the same tenant has really failed.
func (all orphans) stuck() (statuses []Status) {
	troubled := map[string]bool{}
	for _, o := range all {
		troubled[o.tenant] = troubled[o.tenant] || o.failed != nil
	}
	for _, o := range all {
		problem := o.failed
		if !o.tried && troubled[o.tenant] {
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
	r.Events.EmitOnce(ctx, id.Source.Reference(), problem)
	return problem
}

func (c *credential) retire(ctx context.Context) error {
	if wanted, err := c.wanted(ctx, c.req.ID); err != nil {
		return err
	} else if wanted {
		c.skipped(ctx, c.req.ID, "its source exists, and the snapshot does not have it yet")
		return nil
	}
	if err := c.load(ctx); err != nil {
		return err
	}
	// The Secret goes first, because only the record leads back to it.
	var leftOver error
	if c.ours() && c.awaitsSource(c.rec, MetaOf(c.published)) {
		return c.revokeAndKeep(ctx)
	}
	if c.ours() {
		leftOver = kube.Delete(ctx, c.API, c.published)
	}
	if c.recordSecret == nil || (leftOver != nil && !c.rec.State.Live) {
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
func (r *Run) awaitsSource(rec record.Record, published SecretMeta) bool {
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
