package batch

import (
	"context"
	"log/slog"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

// order is that in which one worker of the usual number would start the jobs.
func order(jobs ...[]Job) (tenants []string) {
	waiting := newLine(slices.Concat(jobs...), defaultWorkers)
	for job, done := waiting.next(); done != nil; job, done = waiting.next() {
		tenants = append(tenants, job.Tenant)
		done()
	}
	return tenants
}

func many(count int, priority Priority, tenant string) []Job {
	return slices.Repeat([]Job{{Priority: priority, Tenant: tenant}}, count)
}

func TestRevocationsComeFirstAndTenantsTakeTurns(t *testing.T) {
	ordered := order(many(500, Change, "flood"), many(1, Change, "quiet"), many(2, Revocation, "leaked"))
	require.Equal(t, []string{"leaked", "leaked"}, ordered[:2])
	require.ElementsMatch(t, []string{"flood", "quiet"}, ordered[2:4])
}

func TestAFloodOfRevocationsGetsOnlyAHeadStart(t *testing.T) {
	require.Equal(t, defaultWorkers+1, slices.Index(order(many(1500, Revocation, "flood"), many(1, Change, "quiet")), "quiet"))
}

func TestRetriesWaitAreFewAndAreNotStarved(t *testing.T) {
	ordered := order(many(1500, Retry, "failing"), many(1500, Change, "flood"))
	require.Equal(t, defaultWorkers+1, slices.Index(ordered, "failing"))
	require.Len(t, ordered, 1500+defaultWorkers)
}

func TestATenantsSlowJobsLeaveWorkersForOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var done atomic.Int32
		slow := Job{Tenant: "slow", Do: func(ctx context.Context) { <-ctx.Done() }}
		quick := Job{Tenant: "quick", Priority: Change, Do: func(context.Context) { time.Sleep(time.Millisecond); done.Add(1) }}
		Main.Run(t.Context(), slog.New(slog.DiscardHandler), slices.Concat(slices.Repeat([]Job{slow}, 500), slices.Repeat([]Job{quick}, 500)))
		require.EqualValues(t, 500, done.Load())
	})
}

func TestOnlyAJobThatRanOutOfTimeGetsOvertime(t *testing.T) {
	late, cancel := context.WithTimeout(t.Context(), 0)
	defer cancel()
	stopped, stop := context.WithCancel(t.Context())
	stop()
	for job, want := range map[context.Context]error{late: nil, stopped: context.Canceled} {
		overtime, cancel := WithTimeToSave(job)
		require.Equal(t, want, overtime.Err())
		cancel()
	}
}

func TestARunOfJobsThatHangEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var done atomic.Int32
		hang := Job{Do: func(ctx context.Context) { <-ctx.Done(); done.Add(1) }}
		started := time.Now()
		Main.Run(t.Context(), slog.New(slog.DiscardHandler), slices.Repeat([]Job{hang}, 500))
		require.Equal(t, jobTimeout, time.Since(started))
		require.EqualValues(t, defaultWorkers, done.Load())
	})
}
