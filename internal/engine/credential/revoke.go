package credential

import (
	"context"
	"errors"

	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/report/reason"
)

// ErrUnconfirmed lets a record go, although its tokens are not known to be dead. Whoever returns it reports on them.
var ErrUnconfirmed = errors.New("the tokens may still work")

// revoke replaces the record, to which the tokens are bound or in which they are listed.
func (c *credential) revoke(ctx context.Context, why reason.Reason) error {
	dead, err := c.destroy(ctx)
	if err != nil {
		return err
	}
	if c.rec.State.Live && dead {
		c.emit(ctx, reason.Revoked.Note("revoked every token published in Secret %s (%s)", c.req.Secret, why))
	}
	c.rec.State, c.rec.Tokens, c.rec.Unfinished = c.rec.State.Revoked(c.req.Desired, why), nil, ""
	return nil
}

func (c *credential) revocationFailed(ctx context.Context, why reason.Reason, err error) error {
	c.rec.State.Revoking = why
	return c.settle(ctx, reason.RevokeFailed.Because("the tokens still work, and revoking them (%s) will be tried again: %v", why, err))
}

// destroy kills every token of the record, and deletes it.
func (c *credential) destroy(ctx context.Context) (dead bool, err error) {
	if c.recordSecret == nil {
		return true, nil
	}
	err = c.revokeTokens(ctx, c.stored())
	if dead = err == nil; !dead && !errors.Is(err, ErrUnconfirmed) {
		return false, err
	}
	if err := kube.Destroy(ctx, c.API, c.recordSecret); err != nil {
		return false, err
	}
	c.recordSecret = nil
	return dead, nil
}
