package plugin

import (
	"context"
	"errors"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/utils/ptr"

	"github.com/latchkey-dev/latchkey/internal/kube"
)

var errRunning = errors.New("the module is still running, and issues again what is removed: stop Latchkey first")

// stopping is how long a leader may go on renewing its Lease after its Deployment was deleted.
const stopping = 20 * time.Second

// awaitNoLeader waits until the Lease is released or has run out. It fails if a leader keeps renewing it.
func (s *session) awaitNoLeader(ctx context.Context) error {
	var began time.Time
	return poll(ctx, func(ctx context.Context) (bool, error) {
		lease, err := kube.Find[coordinationv1.Lease](ctx, s.API, s.Home, "latchkey")
		if lease == nil || lease.Spec.RenewTime == nil || ptr.Deref(lease.Spec.HolderIdentity, "") == "" {
			return true, err
		}
		now, err := s.API.Now(ctx)
		renewed, lasts := lease.Spec.RenewTime.Time, time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0))*time.Second
		switch {
		case err != nil || now.Sub(renewed) >= lasts:
			return true, err
		case began.IsZero():
			began = now
			s.progress("Waiting for Latchkey to stop, or for its Lease to run out...")
		case renewed.Sub(began) > stopping || now.Sub(began) > 3*stopping:
			return true, errRunning
		}
		return false, nil
	})
}
