package rotation

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestBackingOff(t *testing.T) {
	tick := time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	failedAt := tick.Add(3 * time.Second)
	for _, tc := range []struct {
		name                     string
		count                    int
		after                    time.Duration
		delays, delaysRevocation bool
	}{
		{"the first failure delays nothing", 1, 0, false, false},
		{"the second delays all until the next tick", 2, time.Second, true, true},
		{"the next tick is a revocation's turn", 2, 2 * time.Second, true, false},
		{"just before a whole tick", 2, Tick - time.Second, true, false},
		{"a whole tick after the second", 2, Tick, false, false},
		{"just before the longest delay", 100, time.Minute - time.Second, true, false},
		{"after the longest delay", 100, time.Minute, false, false},
	} {
		t.Run(tc.name, func(t *testing.T) {
			failure, now := Failure{Problem: failed, Terms: "t", Count: tc.count, At: failedAt}, failedAt.Add(tc.after)
			require.Equal(t, tc.delays, failure.Delays("t", now))
			require.Equal(t, tc.delaysRevocation, failure.DelaysRevocation("t", now))
			require.Equal(t, tc.delaysRevocation, failure.Again("t", failed, now) == failure, "it is stored once in a tick")
			require.False(t, failure.Delays("other terms", now))
		})
	}
}
