package remote

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/latchkey-dev/latchkey/internal/engine/batch"
	"github.com/latchkey-dev/latchkey/internal/engine/rotation"
	"github.com/latchkey-dev/latchkey/internal/report/reason"
)

func TestDecide(t *testing.T) {
	now := time.Date(2030, 1, 1, 12, 0, 2, 0, time.UTC)
	// failed is the fifth failure in a row, which delays the next try by 40 s.
	failed := func(ago time.Duration) rotation.Failure {
		return rotation.Failure{Problem: reason.Unreachable.Because("no answer"), Count: 5, At: now.Add(-ago)}
	}
	const thisTick, lastTick, backOff = time.Second, rotation.Tick, 40 * time.Second

	for _, tc := range []struct {
		name string
		Situation
		want Action
	}{
		{"a new source is set up", Situation{Admitted: true}, Sync},
		{"one that is not admitted is not", Situation{Prompted: true, TokensDue: true}, Rest},
		{"nor is one that has already ended", Situation{Source: Ended, Admitted: true}, Rest},
		{"one that was never set up can go at once", Situation{Source: Gone}, Forget},

		{"at rest there is no connection", Situation{Ledger: Open}, Rest},
		{"a renewal takes only a connection", Situation{Ledger: Open, TokensDue: true}, Connect},
		{"so does one output's revocation", Situation{Ledger: Open, Revoking: true}, Connect},
		{"a changed plan is carried out", Situation{Ledger: Open, Unapplied: true, TokensDue: true}, Sync},
		{"a new kubeconfig is tried", Situation{Ledger: Open, Prompted: true}, Sync},
		{"the target is checked in its slot", Situation{Ledger: Open, CheckDue: true}, Sync},

		{"a failure backs off", Situation{Ledger: Open, Down: true, TokensDue: true, CheckDue: true, Failure: failed(backOff - 1)}, Rest},
		{"and is then tried again", Situation{Ledger: Open, Down: true, Failure: failed(backOff)}, Sync},
		{"a new plan does not wait for it", Situation{Ledger: Open, Down: true, Plan: "new", Failure: failed(thisTick)}, Sync},
		{"nor does a new kubeconfig", Situation{Ledger: Open, Down: true, Prompted: true, Failure: failed(thisTick)}, Sync},
		{"nor do the tokens, if only a grant is failing", Situation{Ledger: Open, TokensDue: true, Failure: failed(thisTick)}, Sync},
		{"a revocation is tried once in a tick", Situation{Ledger: Open, Down: true, Revoking: true, Failure: failed(thisTick)}, Rest},
		{"and in every tick", Situation{Ledger: Open, Down: true, Revoking: true, Failure: failed(lastTick)}, Sync},

		{"a deletion cleans the target", Situation{Source: Gone, Ledger: Open}, Teardown},
		{"so does the end of access", Situation{Source: Ended, Ledger: Open, Admitted: true}, Teardown},
		{"a teardown is tried once in a tick", Situation{Source: Gone, Ledger: Open, TokensDue: true, Failure: failed(thisTick)}, Rest},
		{"and in every tick", Situation{Source: Gone, Ledger: Open, Failure: failed(lastTick)}, Teardown},
		{"abandoning does not wait", Situation{Source: Gone, Ledger: Open, Prompted: true, Failure: failed(thisTick)}, Teardown},
		{"after a deletion's teardown all is forgotten", Situation{Source: Gone, Ledger: Closed}, Forget},
		{"ended access keeps its ledger, and the pin in it", Situation{Source: Ended, Ledger: Closed, Admitted: true, Prompted: true}, Rest},
		{"extending it sets it up again", Situation{Ledger: Closed, Admitted: true}, Sync},
		{"but only with an admitted spec", Situation{Ledger: Closed}, Rest},

		{"a lost ledger is rebuilt", Situation{Ledger: Lost}, Rebuild},
		{"also before a deletion", Situation{Source: Gone, Ledger: Lost}, Rebuild},
		{"and before the end of access", Situation{Source: Ended, Ledger: Lost}, Rebuild},
		{"a rebuild backs off", Situation{Ledger: Lost, TokensDue: true, Failure: failed(lastTick)}, Rest},

		{"a restored source waits for its ledger", Situation{Restoring: true, Admitted: true}, Wait},
		{"so do restored records", Situation{Restoring: true, Source: Gone, Ledger: Lost}, Wait},
		{"a restored ledger loses its tokens, and keeps its renewer", Situation{Restoring: true, Source: Gone, Ledger: Open}, Connect},
		{"a closed one has nothing to keep", Situation{Restoring: true, Source: Gone, Ledger: Closed}, Forget},
	} {
		t.Run(tc.name, func(t *testing.T) { require.Equal(t, tc.want, Decide(tc.Situation, now)) })
	}
}

func TestOnlyUrgentTurnsAreStartedAtOnce(t *testing.T) {
	failure := rotation.Failure{Problem: reason.Unreachable.Because("no answer"), Count: 1}
	for _, tc := range []struct {
		name string
		Situation
		want batch.Priority
	}{
		{"a revocation", Situation{Ledger: Open, Revoking: true}, batch.Revocation},
		{"a deletion", Situation{Source: Gone, Ledger: Open}, batch.Revocation},
		{"a new source", Situation{Admitted: true}, batch.Change},
		{"a changed plan", Situation{Ledger: Open, Unapplied: true}, batch.Change},
		{"a check", Situation{Ledger: Open, CheckDue: true}, batch.Check},
		{"a renewal, which has hours", Situation{Ledger: Open, TokensDue: true}, batch.Check},
		{"a revocation in a target that is down", Situation{Ledger: Open, Revoking: true, Down: true, Failure: failure}, batch.Retry},
	} {
		require.Equal(t, tc.want, tc.priority(time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)), tc.name)
	}
}
