package plugin

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestTheTimeoutCountsFromTheLastSuccess(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		operations := make([]*operation, 1000)
		for i := range operations {
			operations[i] = &operation{}
		}
		stuck := operations[0]
		forEach(t.Context(), operations, 2*time.Second, func(ctx context.Context, op *operation) error {
			if op == stuck {
				<-ctx.Done()
			}
			time.Sleep(time.Second)
			return ctx.Err()
		})
		require.Error(t, stuck.err)
		for _, op := range operations[1:] {
			require.NoError(t, op.err)
		}
	})
}
