package credential

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/engine/rotation"
	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/report/reason"
)

// credential is one credential's live objects, for the length of one job.
type credential struct {
	*Run
	req Request
	// fresh is true if the objects were taken not to exist, and loaded once they are known.
	fresh, loaded bool
	rec           record.Record
	// recordSecret holds the record, and published is whatever Secret has the
	// requested name. Each is nil if there is none.
	recordSecret, published *corev1.Secret
}

func (c *credential) stored() record.Stored {
	return record.Stored{Record: c.rec, UID: c.recordSecret.UID, First: c.fresh}
}

func (c *credential) load(ctx context.Context) (err error) {
	place := c.RecordPlace(c.req.ID)
	if c.recordSecret, err = kube.Find[corev1.Secret](ctx, c.API, place.Namespace, place.Name); err != nil {
		return err
	}
	if err := record.CheckType(c.recordSecret); err != nil {
		return err
	}
	if c.published, err = kube.Find[corev1.Secret](ctx, c.API, c.req.Secret.Namespace, c.req.Secret.Name); err != nil {
		return err
	}
	if c.recordSecret != nil {
		stored, believed := c.Believed(c.recordSecret, c.recordSecret.Type)
		if c.rec = stored.Record; !believed || stored.Deleting {
			// Nobody knows which tokens depend on it, so they all go.
			c.rec.State.Live, c.rec.State.Revoking = true, reason.RecordDamaged
		}
	}
	c.rec.ID, c.loaded = c.req.ID, true
	if c.req.Carry != nil {
		c.req.Format, c.req.Content = c.req.Carry(c.last())
	}
	return nil
}

func (c *credential) last() Last {
	last := Last{Intact: c.output() == rotation.Intact, Content: c.rec.State.Content}
	if c.ours() {
		last.Data = c.published.Data
	}
	return last
}

// save stores the record if it has changed.
func (c *credential) save(ctx context.Context) (err error) {
	c.recordSecret, err = kube.Save(ctx, c.API, c.Home(c.req.ID), c.recordSecret, func(next *corev1.Secret) error {
		if c.recordSecret == nil && c.req.SourceUID != "" {
			c.SetOwner(c.req.Source, &next.ObjectMeta)
		}
		return c.rec.Encode(next)
	})
	return err
}
