package credential

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	"github.com/latchkey-dev/latchkey/internal/engine/record"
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
	// stored holds the record, and published is whatever Secret has the
	// requested name. Each is nil if there is none.
	stored, published *corev1.Secret
}

func (c *credential) anchor() Anchor { return Anchor{Record: c.rec, UID: c.stored.UID, First: c.fresh} }

func (c *credential) load(ctx context.Context) (err error) {
	place := c.req.RecordPlace(c.Namespace)
	if c.stored, err = kube.Find[corev1.Secret](ctx, c.API, place.Namespace, place.Name); err != nil {
		return err
	}
	if err := record.CheckType(c.stored); err != nil {
		return err
	}
	if c.published, err = kube.Find[corev1.Secret](ctx, c.API, c.req.Secret.Namespace, c.req.Secret.Name); err != nil {
		return err
	}
	if c.stored != nil {
		var believed bool
		if c.rec, believed = record.Believed(c.stored, c.stored.Type, c.Namespace); !believed || c.stored.DeletionTimestamp != nil {
			// Nobody knows which tokens depend on it, so they all go.
			c.rec.State.Live, c.rec.State.Revoking = true, reason.RecordDamaged
		}
	}
	c.rec.ID, c.loaded = c.req.ID, true
	return nil
}

// save stores the record if it has changed.
func (c *credential) save(ctx context.Context) (err error) {
	c.stored, err = kube.Save(ctx, c.API, c.req.Home(c.Namespace), c.stored, func(next *corev1.Secret) error {
		if c.stored == nil && c.req.SourceUID != "" {
			c.req.Own(&next.ObjectMeta)
		}
		return c.rec.Encode(next)
	})
	return err
}
