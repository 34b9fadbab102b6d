// Package batch does one run's jobs: urgent ones first, tenants in turn, on
// bounded workers, within a time budget. It imports nothing of Latchkey's.
package batch

import (
	"cmp"
	"context"
	"math/rand/v2"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	defaultWorkers = 16
	// budget is how long a run goes on starting jobs. Its own writes wake the
	// hook for the rest, with fresh snapshots that may hold a revocation.
	budget = 2 * time.Second
	// jobTimeout bounds what one slow admission webhook costs the others.
	jobTimeout = 5 * time.Second
)

// Priority orders jobs, lowest first.
type Priority int

// The priorities.
const (
	// Revocation makes a token fail.
	Revocation Priority = iota
	// Change makes or repairs something.
	Change
	// Check looks at what seems to be in order.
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

// RunRemote is Run for jobs that each wait on a distant server of their own.
func RunRemote(ctx context.Context, jobs []Job) { run(ctx, 256, budget, 2*jobTimeout, jobs) }

// Overtime is for storing a job's outcome, which may be that its time ran out.
func Overtime(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), budget)
}

func run(ctx context.Context, workers int, budget, timeout time.Duration, jobs []Job) {
	var group errgroup.Group
	group.SetLimit(workers)
	started := time.Now()
	for _, job := range order(jobs) {
		group.Go(func() error {
			if ctx.Err() != nil || time.Since(started) > budget {
				return nil
			}
			ctx, cancel := context.WithTimeout(ctx, timeout)
			defer cancel()
			job.Do(ctx)
			return nil
		})
	}
	_ = group.Wait()
}

// order shuffles the jobs first, so that those which fail slowly cannot take
// the whole budget from the same others in every run.
func order(jobs []Job) []Job {
	type queue struct {
		Priority
		tenant string
	}
	type queued struct {
		Job
		turn int
	}
	turns := map[queue]int{}
	line := make([]queued, len(jobs))
	for i, pick := range rand.Perm(len(jobs)) { //nolint:gosec // Fairness needs no secrecy.
		key := queue{jobs[pick].Priority, jobs[pick].Tenant}
		line[i] = queued{jobs[pick], turns[key]}
		turns[key]++
	}
	slices.SortStableFunc(line, func(a, b queued) int {
		return cmp.Or(cmp.Compare(a.Priority, b.Priority), cmp.Compare(a.turn, b.turn))
	})
	ordered := make([]Job, len(line))
	for i := range line {
		ordered[i] = line[i].Job
	}
	return ordered
}
