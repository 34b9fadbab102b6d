// Package batch does one run's jobs: tenants in turn, each with its urgent ones first, on
// bounded workers, within a time budget. It imports nothing of Latchkey's.
package batch

import (
	"context"
	"errors"
	"sync"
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

// Run does as many of the jobs as the budget allows, and waits for those it started.
func Run(ctx context.Context, jobs []Job) { run(ctx, defaultWorkers, budget, jobTimeout, jobs) }

// RunBriefly is Run for the steps before and after a run's main one, which
// would otherwise double the time that a revocation waits for the next run.
func RunBriefly(ctx context.Context, jobs []Job) {
	run(ctx, defaultWorkers, budget/4, jobTimeout, jobs)
}

// RunPatiently is Run within a Turn, whose own time is the only limit.
func RunPatiently(ctx context.Context, jobs []Job) { run(ctx, defaultWorkers, longest, longest, jobs) }

// Overtime is for storing a job's outcome, which may be that its time ran out.
// A job that was cancelled gets none, because a shutdown is no outcome.
func Overtime(ctx context.Context) (context.Context, context.CancelFunc) {
	if errors.Is(ctx.Err(), context.Canceled) {
		return ctx, func() {}
	}
	return context.WithTimeout(context.WithoutCancel(ctx), budget)
}

func run(ctx context.Context, workers int, budget, timeout time.Duration, jobs []Job) {
	started, waiting := time.Now(), newLine(jobs, workers)
	do := func(job Job) {
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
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
}
