// Package batch does one run's jobs: tenants in turn, each with its urgent ones first, on
// bounded workers, within a time budget. It imports nothing of Latchkey's.
package batch

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"
)

const (
	defaultWorkers = 16
	// budget is how long a run goes on starting jobs. Its own writes wake the
	// hook for the rest, with fresh snapshots that may hold a revocation.
	budget = 2 * time.Second
	// jobTimeout bounds what one slow admission webhook costs the others.
	jobTimeout = 5 * time.Second
)

// Priority orders one tenant's jobs, lowest first.
type Priority int

// The priorities.
const (
	// Revocation makes a token fail.
	Revocation Priority = iota
	// Change makes or repairs something.
	Change
	// Check looks at what seems to be in order, or does what can wait.
	Check
	// Retry tries again what is known to be failing.
	Retry
)

// Job is the work for one object.
type Job struct {
	Priority Priority
	// Tenant is the namespace whose turn this job takes.
	Tenant string
	Do     func(context.Context)
}

// Budget is for how long jobs are started, and how long each may take.
type Budget struct{ starting, each time.Duration }

var (
	// Main is for a run's main step.
	Main = Budget{budget, jobTimeout}
	// Brief is for the steps before and after that, which would otherwise
	// double the time that a revocation waits for the next run.
	Brief = Budget{budget / 4, jobTimeout}
	// WithinTurn leaves the limit to the Turn.
	WithinTurn = Budget{longest, longest}
)

// Run does as many of the jobs as the budget allows, and waits for those it started.
func (b Budget) Run(ctx context.Context, log *slog.Logger, jobs []Job) {
	if left := len(jobs) - run(ctx, defaultWorkers, b.starting, b.each, jobs); left > 0 {
		log.Debug("skipped: this run has no time for more, and leaves the rest to the next", "jobs", left)
	}
}

// WithTimeToSave is for storing a job's outcome, which may be that its time ran out.
// A job that was cancelled gets none, because a shutdown is no outcome.
func WithTimeToSave(ctx context.Context) (context.Context, context.CancelFunc) {
	if errors.Is(ctx.Err(), context.Canceled) {
		return ctx, func() {}
	}
	return context.WithTimeout(context.WithoutCancel(ctx), budget)
}

// run returns how many jobs it started.
func run(ctx context.Context, workers int, budget, timeout time.Duration, jobs []Job) int {
	var count atomic.Int32
	started, waiting := time.Now(), newLine(jobs, workers)
	do := func(job Job) {
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		count.Add(1)
		job.Do(ctx)
	}
	var group sync.WaitGroup
	for range min(workers, len(jobs)) {
		group.Go(func() {
			for ctx.Err() == nil && time.Since(started) <= budget {
				job, done := waiting.next()
				if done == nil {
					return
				}
				do(job)
				done()
			}
		})
	}
	group.Wait()
	return int(count.Load())
}
