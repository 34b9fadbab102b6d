package standalone

import (
	"context"
	"errors"
	"os"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/latchkey-dev/latchkey/internal/binding"
)

// A standby takes over within a lease, and then needs a few seconds to start.
const (
	leaseDuration = 12 * time.Second
	renewDeadline = 8 * time.Second
	retryPeriod   = time.Second
)

// lead calls serve once this process holds the Lease. If that is lost, it
// returns at once and without waiting for serve, so that the process ends.
func lead(ctx context.Context, config *rest.Config, env binding.Env, standby *atomic.Bool, serve func(context.Context) error) error {
	host, err := os.Hostname()
	if err != nil {
		return err
	}
	identity := host + "_" + rand.String(8)
	lock, err := resourcelock.NewFromKubeconfig(resourcelock.LeasesResourceLock, env.Namespace, binding.Module,
		resourcelock.ResourceLockConfig{Identity: identity}, config, renewDeadline)
	if err != nil {
		return err
	}
	watched := &watchedLock{Interface: lock, taken: make(chan struct{})}
	elected := make(chan context.Context, 1)
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock: watched, LeaseDuration: leaseDuration, RenewDeadline: renewDeadline, RetryPeriod: retryPeriod,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(leading context.Context) { elected <- leading },
			OnStoppedLeading: func() {},
			OnNewLeader: func(leader string) {
				env.Log.Info("there is a new leader", "leader", leader, "self", identity)
				standby.Store(leader != "" && leader != identity)
			},
		},
	})
	if err != nil {
		return err
	}
	// The Lease is held until serve has stopped, so the election outlives ctx.
	election, resign := context.WithCancel(context.WithoutCancel(ctx))
	defer resign()
	resigned := make(chan struct{})
	go func() {
		elector.Run(election)
		close(resigned)
	}()

	var leading context.Context
	select {
	case <-ctx.Done():
		return nil
	case leading = <-elected:
		watched.held.Store(true)
	}
	served := make(chan error, 1)
	go func() { served <- serve(ctx) }()
	select {
	case <-leading.Done():
	case <-watched.taken:
	case err := <-served:
		resign()
		<-resigned
		return errors.Join(err, release(ctx, lock))
	}
	return errors.New("lost the Lease, and stopped so that only the new leader writes")
}

// release spares the standby the wait for the Lease to run out. The elector's
// own release would also run after a loss, and delay the end of this process.
func release(ctx context.Context, lock resourcelock.Interface) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), retryPeriod)
	defer cancel()
	return lock.Update(ctx, resourcelock.LeaderElectionRecord{LeaseDurationSeconds: 1})
}

// watchedLock says at once that another holds the Lease. The elector says so only at its deadline.
type watchedLock struct {
	resourcelock.Interface
	taken chan struct{}
	held  atomic.Bool
}

func (l *watchedLock) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	record, raw, err := l.Interface.Get(ctx)
	if err == nil && record.HolderIdentity != l.Identity() && l.held.Swap(false) {
		close(l.taken)
	}
	return record, raw, err
}
