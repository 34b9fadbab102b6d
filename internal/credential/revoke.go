package credential

import (
	"context"
	"errors"

	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/reason"
	"github.com/latchkey-dev/latchkey/internal/record"
)

// revoke replaces the record, to which the tokens are bound or in which they are listed.
func (c *credential) revoke(ctx context.Context, why reason.Reason) error {
	if err := c.destroy(ctx); err != nil {
		return err
	}
	if c.rec.State.Live {
		c.emit(ctx, reason.Revoked.Because("revoked every token published in Secret %s (%s)", c.req.Secret, why))
	}
	c.rec.State, c.rec.Tokens, c.rec.Unfinished = c.rec.State.Revoked(c.req.Request, why), nil, ""
	return nil
}

func (c *credential) revocationFailed(ctx context.Context, why reason.Reason, err error) error {
	c.rec.State.Revoking = why
	return c.settle(ctx, reason.RevokeFailed.Because("the tokens still work, and revoking them (%s) will be tried again: %v", why, err))
}

// destroy kills every token of the record, and deletes it.
func (c *credential) destroy(ctx context.Context) error {
	if c.stored == nil {
		return nil
	}
	if c.Revoke != nil {
		if err := c.Revoke(ctx, c.anchor()); err != nil {
			return err
		}
	}
	if err := kube.Destroy(ctx, c.API, c.stored); err != nil {
		return err
	}
	c.stored = nil
	return nil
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
