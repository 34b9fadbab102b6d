package credential

import (
	"cmp"
	"context"
	"time"

	"github.com/latchkey-dev/latchkey/internal/engine/rotation"
	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/report/reason"
	"github.com/latchkey-dev/latchkey/internal/settings/duration"
)

var errUnrecorded = reason.IssueFailed.Because("the last token could not be noted in its record: see the Events for what refuses that write")

func (c *credential) issue(ctx context.Context, why reason.Reason) error {
	before, ttl, output := c.rec, c.req.Ask(c.Now), c.output()
	c.rec.State = c.rec.State.Opened(c.req.Desired)
	if c.published != nil && output != rotation.Intact {
		// This may be a token that was published and never recorded. Counting the attempt
		// beforehand keeps a record that cannot be written from causing a flood of them.
		c.rec.State = c.rec.State.Failed(c.req.Desired, errUnrecorded, c.Now)
	}
	if output == rotation.Missing || output == rotation.Replaced {
		// After a crash, the Secret about to be written must not look like a restored one.
		c.rec.Published.UID, c.rec.Published.Fingerprint = "", ""
	}
	if err := c.req.Issuer.Reserve(ctx, &c.rec, c.req.Terms, c.Now); err != nil {
		c.rec = before
		return c.issueFailed(ctx, reason.IssueFailed.Wrap(err))
	}
	if err := c.save(ctx); err != nil {
		c.rec = before
		return err
	}

	token, err := c.req.Issuer.Issue(ctx, c.stored(), c.Now, ttl)
	if err != nil {
		c.rec = before
		// What was reserved may be what is wrong, so the next attempt starts afresh.
		c.rec.Unfinished = ""
		return c.issueFailed(ctx, reason.IssueFailed.Wrap(err))
	}
	times := c.req.Schedule(c.req.RecordName(), token.IssuedAt, token.ExpiresAt)
	if err := c.publish(ctx, token.Value, times, why); err != nil {
		// Unless the server said no, the write may have landed, and the record must cover it.
		if kube.Refused(err) {
			c.rec = before
		}
		if kube.Stale(err) {
			return cmp.Or(c.save(ctx), err)
		}
		return c.issueFailed(ctx, reason.IssueFailed.Because("cannot write Secret %s: %s", c.req.Secret, token.Value.Scrub(err.Error())))
	}

	c.rec.State, c.rec.Problem, c.rec.Unfinished = c.rec.State.Issued(c.req.Desired, why, times), nil, ""
	if err := c.save(ctx); err != nil {
		return err
	}
	c.emit(ctx, reason.Issued.Note("published %s in Secret %s, valid until %s (%s)", cmp.Or(token.Name, "a token"), c.req.Secret, stamp(times.ExpiresAt), why))
	if granted := times.ExpiresAt.Sub(times.IssuedAt); why != reason.Due && granted < ttl-rotation.Tick {
		c.emit(ctx, reason.LifetimeShortened.Note("the API server shortened the lifetime from %s to %s, and renewal follows that: "+
			"ask for less, or raise its --service-account-max-token-expiration", duration.Format(ttl), duration.Format(granted)))
	}
	return nil
}

func (c *credential) issueFailed(ctx context.Context, problem *reason.Problem) error {
	if problem.Reason == reason.APICredential {
		// Such a token may not live even unpublished, and nor may those before it.
		if err := c.revoke(ctx, problem.Reason); err != nil {
			return c.revocationFailed(ctx, problem.Reason, err)
		}
	}
	c.rec.State = c.rec.State.Failed(c.req.Desired, problem, c.Now)
	return c.settle(ctx, problem)
}

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }
