package cli

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestTheTimeoutCountsFromTheLastSuccess(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		requests := make([]*request, 1000)
		for i := range requests {
			requests[i] = &request{}
		}
		stuck := requests[0]
		forEach(t.Context(), requests, 2*time.Second, func(ctx context.Context, r *request) error {
			if r == stuck {
				<-ctx.Done()
			}
			time.Sleep(time.Second)
			return ctx.Err()
		})
		require.Error(t, stuck.err)
		for _, r := range requests[1:] {
			require.NoError(t, r.err)
		}
	})
}
