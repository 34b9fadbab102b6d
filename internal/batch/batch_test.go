package batch

import (
	"context"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestRevocationsComeFirstAndTenantsTakeTurns(t *testing.T) {
	jobs := slices.Repeat([]Job{{Priority: Change, Tenant: "flood"}}, 500)
	jobs = append(jobs, Job{Priority: Change, Tenant: "quiet"}, Job{Priority: Revocation, Tenant: "leaked"})
	ordered := order(jobs)
	require.Equal(t, "leaked", ordered[0].Tenant)
	require.ElementsMatch(t, []string{"flood", "quiet"}, []string{ordered[1].Tenant, ordered[2].Tenant})
}

func TestARunOfJobsThatHangEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var done atomic.Int32
		hang := Job{Do: func(ctx context.Context) { <-ctx.Done(); done.Add(1) }}
		started := time.Now()
		Run(t.Context(), slices.Repeat([]Job{hang}, 500))
		require.Equal(t, jobTimeout, time.Since(started))
		require.EqualValues(t, defaultWorkers, done.Load())
	})
}
