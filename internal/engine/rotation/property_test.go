package rotation

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// world is one credential, a server that grants tokens, and a user who meddles.
type world struct {
	t       *testing.T
	random  *rand.Rand
	now     time.Time
	desired Desired
	// stored is the record. Nothing else outlives a run, so every run is a restart.
	stored    []byte
	output    Output
	serverMax time.Duration
	tokens    []*token
	published *token
}

type token struct {
	Times
	renewBefore time.Duration
	revoked     bool
	// doomed is set by an edit that the next run must answer with a revocation.
	doomed bool
}

func TestPromisesHoldThroughRandomHistories(t *testing.T) {
	for seed := range uint64(100) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			w := &world{t: t, random: rand.New(rand.NewPCG(seed, 0)), now: noon, stored: []byte("{}")}
			w.serverMax = time.Duration(2+w.random.IntN(20)) * time.Minute
			w.desired.Terms = Terms{SourceUID: "0", Identity: "0", Lifetime: w.anyLifetime()}
			for step := range 400 {
				quiet := w.random.IntN(15) > 0
				if !quiet {
					w.meddle(strconv.Itoa(step))
				}
				w.checkRun(quiet)
				w.now = w.now.Add(time.Duration(1+w.random.IntN(int(Tick.Seconds()))) * time.Second)
			}
			require.NotEmpty(t, w.tokens)
		})
	}
}

func (w *world) anyLifetime() Lifetime {
	ttl := time.Duration(2+w.random.IntN(8)) * time.Minute
	return Lifetime{TTL: ttl, RenewBefore: ttl * time.Duration(1+w.random.IntN(3)) / 4}
}

func (w *world) meddle(value string) {
	before, revokes := w.desired.Lifetime.TTL, false
	switch w.random.IntN(11) {
	case 0:
		w.desired.Rotate = value
	case 1:
		w.desired.Revoke, revokes = value, true
	case 2:
		w.desired.Rotate, w.desired.Revoke = "", ""
	case 3:
		w.desired.Content = value
	case 4:
		w.desired.Identity, revokes = value, true
	case 5:
		w.desired.Lifetime = w.anyLifetime()
		revokes = w.desired.Lifetime.TTL < before
	case 6:
		w.output, revokes = Missing, true
	case 7:
		w.desired.SourceUID, revokes = value, true
	case 8:
		w.desired.Stops, revokes = suspension, true
		w.doom()
		w.run()
		w.desired.Stops = Ranked[StopCause]{}
	case 9: // Latchkey is down for a while.
		w.now = w.now.Add(time.Duration(w.random.IntN(900)) * time.Second)
	case 10:
		if w.output == Intact {
			w.output = Altered
		}
	}
	if revokes {
		w.doom()
	}
}

func (w *world) doom() {
	for _, token := range w.tokens {
		token.doomed = true
	}
}

func (w *world) checkRun(quiet bool) {
	if p := w.published; quiet && w.output == Intact && p != nil && !p.revoked {
		require.GreaterOrEqual(w.t, p.ExpiresAt.Sub(w.now), p.renewBefore, "promise 1: renewBefore is left until the run")
	}
	previous, intact, count := w.published, w.output == Intact, len(w.tokens)
	last := w.run()

	require.LessOrEqual(w.t, len(w.tokens), count+1, "promise 8: one run makes at most one token")
	if quiet && intact && previous != nil && !previous.revoked && w.published != previous {
		full := previous.ExpiresAt.Sub(previous.IssuedAt) - previous.renewBefore
		require.GreaterOrEqual(w.t, w.now.Sub(previous.IssuedAt), full*9/10-Tick-time.Second, "promise 8: no early reissue")
	}
	if last.Action != Refuse {
		require.False(w.t, w.published.revoked, "promise 1: the published token works")
		require.GreaterOrEqual(w.t, w.published.ExpiresAt.Sub(w.now), w.published.renewBefore, "promise 1")
	}
	for _, token := range w.tokens {
		if token.doomed != token.revoked {
			require.Failf(w.t, "promises 1 and 3: a token is revoked if and only if an edit called for it", "%+v", token)
		}
		if !token.revoked && token.ExpiresAt.After(w.now.Add(w.desired.Lifetime.TTL)) {
			require.Failf(w.t, "promise 2: no token outlives the ttl", "%+v", token)
		}
	}
	stored := string(w.stored)
	w.run()
	require.Equal(w.t, stored, string(w.stored), "promise 8: a restart writes nothing")
}

// run applies decisions as the engine does, and returns the last.
func (w *world) run() Decision {
	var state State
	require.NoError(w.t, json.Unmarshal(w.stored, &state))
	decision := Decide(w.desired, Observed{State: state, Output: w.output}, w.now)
	if decision.Action == Revoke {
		for _, token := range w.tokens {
			token.revoked = true
		}
		state = state.Revoked(w.desired, decision.Reason)
		decision = Decide(w.desired, Observed{State: state, Output: w.output}, w.now)
	}
	if decision.Action == Issue {
		granted := min(w.desired.Ask(w.now), w.serverMax)
		w.published = &token{
			Times:       w.desired.Schedule(w.t.Name(), w.now, w.now.Add(granted)),
			renewBefore: w.desired.Lifetime.WithTTL(granted).RenewBefore,
		}
		w.tokens, w.output = append(w.tokens, w.published), Intact
		state = state.Opened(w.desired).Issued(w.desired, decision.Reason, w.published.Times)
	}
	var err error
	w.stored, err = json.Marshal(state)
	require.NoError(w.t, err)
	return decision
}
