package rotation

import (
	"time"

	"github.com/latchkey-dev/latchkey/internal/report/reason"
)

const (
	maxFailureDelay = time.Minute
	maxRepairDelay  = 5 * time.Minute
	// This many attempts in a row wait for nothing, so that one lost request delays nobody.
	promptAttempts = 2
	promptRepairs  = 4
)

// Failure counts the failed attempts in a row on the same terms.
type Failure struct {
	Problem *reason.Problem `json:"problem"`
	Terms   string          `json:"terms"`
	Count   int             `json:"count"`
	At      time.Time       `json:"at"`
}

// Again counts one more failure, but only one in a tick once they are backing
// off. Storing it wakes the hook, which could otherwise keep itself running.
func (f Failure) Again(terms string, problem *reason.Problem, now time.Time) Failure {
	if f.Terms != terms {
		f.Count = 0
	} else if f.DelaysRevocation(terms, now) && problem.Equal(f.Problem) {
		return f
	}
	return Failure{Problem: problem, Terms: terms, Count: f.Count + 1, At: now}
}

// Delays reports whether it is too soon to try again on these terms.
func (f Failure) Delays(terms string, now time.Time) bool {
	return f.Terms == terms && within(f.At, doubling(f.Count+1-promptAttempts, maxFailureDelay), now)
}

// DelaysRevocation is Delays for work that takes a right away, which never waits past the next tick.
func (f Failure) DelaysRevocation(terms string, now time.Time) bool {
	return f.Delays(terms, now) && now.Truncate(Tick).Equal(f.At.Truncate(Tick))
}

// Repairs counts the recent times that the published Secret was put right.
type Repairs struct {
	Count int       `json:"count"`
	At    time.Time `json:"at"`
}

func (r Repairs) delays(now time.Time) bool {
	return within(r.At, doubling(r.Count+1-promptRepairs, maxRepairDelay), now)
}

// within is false for a start in the future, with which a forged record would delay for good.
func within(start time.Time, delay time.Duration, now time.Time) bool {
	return now.Before(start.Add(delay)) && !start.After(now.Add(Tick))
}

// RetryDue is the back-off for work that has failed since then, with nowhere to count its failures.
func RetryDue(key string, since, now time.Time) bool {
	return now.Sub(since) < maxFailureDelay || VerifyDue(key, maxFailureDelay, now)
}

func doubling(count int, limit time.Duration) time.Duration {
	if count < 1 {
		return 0
	}
	return min(Tick<<min(count-1, 16), limit)
}
