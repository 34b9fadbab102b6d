package batch

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

// sleeper is a turn that takes a while, and notes when it ended by itself.
func sleeper(server string, priority Priority, takes time.Duration, ended *[]time.Duration) Turn {
	began := time.Now()
	return Turn{Server: server, Priority: priority, Do: func(ctx context.Context) {
		select {
		case <-time.After(takes):
			*ended = append(*ended, time.Since(began))
		case <-ctx.Done():
		}
	}}
}

func always(turns ...Turn) func(context.Context) ([]Turn, bool) {
	return func(context.Context) ([]Turn, bool) { return turns, true }
}

// The tests' time is the bubble's, and not the machine's.
func inBubble(t *testing.T, name string, takes time.Duration, test func(*testing.T)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			test(t)
			require.Equal(t, takes, time.Since(began))
		})
	})
}

func TestAttend(t *testing.T) {
	const slow = 10500 * time.Millisecond
	var none []time.Duration
	inBubble(t, "quick turns need no second look", time.Millisecond, func(t *testing.T) {
		RunTurns(t.Context(), []Turn{sleeper("a", Check, time.Millisecond, &none)}, func(context.Context) ([]Turn, bool) {
			require.Fail(t, "it looked again")
			return nil, false
		})
	})
	inBubble(t, "a slow server holds up no other, and has one turn at a time", slow, func(t *testing.T) {
		var slowEnds, urgentEnds, checkEnds []time.Duration
		waiting := sleeper("slow", Revocation, slow, &slowEnds)
		RunTurns(t.Context(), []Turn{waiting}, always(waiting, sleeper("urgent", Revocation, 0, &urgentEnds), sleeper("idle", Check, 0, &checkEnds)))
		require.Len(t, slowEnds, 1)
		require.Len(t, urgentEnds, 10)
		require.Equal(t, []time.Duration{time.Second, 6 * time.Second}, checkEnds)
	})
	inBubble(t, "a retry that began later does not prolong the run", slow+grace, func(t *testing.T) {
		var ends []time.Duration
		RunTurns(t.Context(), []Turn{sleeper("slow", Retry, slow, &none)}, always(sleeper("silent", Retry, time.Minute, &ends)))
		require.Empty(t, ends)
	})
	inBubble(t, "a new revision cancels the turn that is under way", time.Second, func(t *testing.T) {
		overtaken := sleeper("a", Check, time.Minute, &none)
		next := overtaken
		next.Revision = "revoke"
		RunTurns(t.Context(), []Turn{overtaken}, always(next))
	})
	inBubble(t, "new settings end the run", time.Second+grace, func(t *testing.T) {
		RunTurns(t.Context(), []Turn{sleeper("a", Check, time.Minute, &none)}, func(context.Context) ([]Turn, bool) { return nil, false })
	})
	inBubble(t, "endless work ends it too", longest+grace, func(t *testing.T) {
		RunTurns(t.Context(), []Turn{sleeper("a", Change, slow, &none)}, always(sleeper("b", Change, time.Hour, &none)))
	})
}
