package credential

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/latchkey-dev/latchkey/internal/engine/batch"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/engine/rotation"
	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/report/reason"
)

// errUnwanted ends the work on a source that the snapshot still shows.
var errUnwanted = errors.New("the source no longer asks for this credential")

// serve brings one credential in line with its request. It returns false if it
// learned nothing that the snapshot did not say.
func (r *Run) serve(ctx context.Context, req Request) (Status, bool) {
	if req.Absent != nil && !req.Absent(ctx) {
		r.skipped(ctx, req.ID, "a live read does not confirm that what the snapshot lacks is gone")
		return Status{}, false
	}
	c := &credential{Run: r, req: req, loaded: true, rec: record.Record{ID: req.ID}}
	var err error
	// For a new source there is nothing to read, and creating its objects checks that.
	if c.fresh = r.isNew(req); c.fresh {
		err = c.converge(ctx)
	}
	if !c.fresh || kube.Stale(err) {
		c = &credential{Run: r, req: req}
		if err = c.load(ctx); err == nil {
			err = c.converge(ctx)
		}
	}
	switch {
	case errors.Is(err, errUnwanted):
		return Status{ID: req.ID, Problem: r.retire(ctx, req.ID), Outdated: true}, true
	case kube.Stale(err):
		r.skipped(ctx, req.ID, "an object changed meanwhile, which starts another run")
		return Status{}, false
	case err != nil:
		// The record itself is out of reach, so it cannot remember this.
		c.rec.Problem = reason.IssueFailed.Wrap(err)
		r.Events.EmitOnce(ctx, req.Source.Reference(), c.rec.Problem)
		return StatusOf(req, c.rec, r.Now), c.loaded
	default:
		return StatusOf(req, c.rec, r.Now), true
	}
}

// isNew reports whether a source is young and has nothing yet. If it is a ghost
// after all, its first renewal finds that out, and by then it is not young.
func (r *Run) isNew(req Request) bool {
	_, recorded := r.Records[r.RecordPlace(req.ID)]
	_, published := r.Published[req.Secret]
	return !recorded && !published && r.Now.Sub(req.CreatedAt) < min(5*time.Minute, req.Lifetime.TTL-req.Lifetime.RenewBefore)/2
}

func (c *credential) converge(ctx context.Context) error {
	known, found := c.rec.Upstream.Problem, c.req.Upstream.Problem
	c.rec.Upstream, c.rec.Pin = c.req.Upstream, cmp.Or(c.req.Pin, c.rec.Pin)
	err := c.act(ctx)
	if err == nil && found != nil && !found.Equal(known) {
		c.emit(ctx, found.Note())
	}
	if err == nil && c.req.Unpublish {
		return c.unpublish(ctx)
	}
	return err
}

func (c *credential) act(ctx context.Context) error {
	decision := c.decide()
	checkDue := c.verifyDue(c.rec, c.req.RecordName()) || c.suspected(c.rec)
	if decision.Action != rotation.Revoke && c.output() == rotation.Intact && checkDue {
		if unsafe := c.verify(ctx); unsafe != nil {
			return c.issueFailed(ctx, unsafe)
		}
		decision = c.decide()
	}
	if decision.Action == rotation.Keep || (decision.Action == rotation.Refuse && decision.Problem.Equal(c.rec.Problem)) {
		return c.settle(ctx, decision.Problem)
	}
	// What follows may create objects, which a ghost in the snapshot must not get.
	if !c.fresh {
		if wanted, err := c.wanted(ctx, c.req.ID); err != nil && decision.Action != rotation.Revoke {
			return err
		} else if err == nil && !wanted {
			return errUnwanted
		}
	}
	if decision.Action == rotation.Revoke {
		if err := c.revoke(ctx, decision.Reason); err != nil {
			return c.revocationFailed(ctx, decision.Reason, err)
		}
		decision = c.decide()
	}
	if decision.Action == rotation.Issue {
		return c.issue(ctx, decision.Reason)
	}
	return c.settle(ctx, decision.Problem)
}

func (c *credential) decide() rotation.Decision {
	seen := rotation.Observed{State: c.rec.State, Output: c.output(), Obstacle: c.obstacle()}
	return rotation.Decide(c.req.Desired, seen, c.Now)
}

// verify tries the published token. It returns a problem if the token can do more than it should.
func (c *credential) verify(ctx context.Context) *reason.Problem {
	if c.req.Issuer == nil {
		return nil
	}
	token, err := c.req.Format.Token(c.published.Data)
	if err != nil {
		return nil //nolint:nilerr // The format has changed, and that reissues anyway.
	}
	switch err := c.req.Issuer.Verify(ctx, c.stored(), token); {
	case reason.TokenRejected.In(err):
		c.rec.State = c.rec.State.Rejected()
	case reason.APICredential.In(err):
		return reason.APICredential.Wrap(err)
	case err != nil:
		c.Log.Warn("could not verify a token, and will try again", "source", c.req.Source.String(), "error", token.Scrub(err.Error()))
	}
	return nil
}

// settle stores the record, and reports its problem if that is news.
func (c *credential) settle(ctx context.Context, problem *reason.Problem) error {
	ctx, cancel := batch.WithTimeToSave(ctx)
	defer cancel()

	news := problem != nil && !problem.Equal(c.rec.Problem)
	c.rec.Problem = problem
	if c.output() == rotation.Intact {
		// Another tool changed only what is its own. This spares later runs the read.
		c.rec.Published.ResourceVersion = c.published.ResourceVersion
	}
	if err := c.save(ctx); err != nil {
		if problem != nil && !kube.Stale(err) {
			return fmt.Errorf("%w (%w)", problem, err)
		}
		return err
	}
	if news {
		c.emit(ctx, problem.Note())
	}
	return nil
}

func (c *credential) emit(ctx context.Context, what reason.Note) {
	c.Events.Emit(ctx, c.req.Source.Reference(), what)
}
