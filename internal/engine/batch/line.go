package batch

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"sync"
)

// line is the jobs that have yet to start. Its tenants take turns, so that no
// amount of one's work, however urgent, comes before all of another's.
type line struct {
	mu      sync.Mutex
	tenants []*tenant
	workers int
}

type tenant struct {
	jobs             []Job
	started, running int
}

// newLine shuffles the jobs first, so that those which fail slowly cannot keep
// the same others waiting in every run. A tenant gets one retry for each worker.
func newLine(jobs []Job, workers int) *line {
	l, byName, retries := &line{workers: workers}, map[string]*tenant{}, map[string]int{}
	for _, pick := range rand.Perm(len(jobs)) { //nolint:gosec // Fairness needs no secrecy.
		job := jobs[pick]
		if job.Priority == Retry {
			if retries[job.Tenant]++; retries[job.Tenant] > workers {
				continue
			}
		}
		if byName[job.Tenant] == nil {
			byName[job.Tenant] = &tenant{}
			l.tenants = append(l.tenants, byName[job.Tenant])
		}
		byName[job.Tenant].jobs = append(byName[job.Tenant].jobs, job)
	}
	for _, t := range l.tenants {
		slices.SortStableFunc(t.jobs, func(a, b Job) int { return cmp.Compare(a.Priority, b.Priority) })
	}
	return l
}

// next returns a job and what to call when that has ended, which is nil if there is no job.
func (l *line) next() (job Job, done func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.tenants = slices.DeleteFunc(l.tenants, func(t *tenant) bool { return len(t.jobs) == 0 })
	if len(l.tenants) == 0 {
		return Job{}, nil
	}
	t := slices.MinFunc(l.tenants, func(a, b *tenant) int {
		return cmp.Or(cmp.Compare(l.crowding(a), l.crowding(b)), cmp.Compare(l.turn(a), l.turn(b)), cmp.Compare(a.jobs[0].Priority, b.jobs[0].Priority))
	})
	job, t.jobs = t.jobs[0], t.jobs[1:]
	t.started++
	t.running++
	return job, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		t.running--
	}
}

// crowding keeps a tenant with slow jobs to half of the workers while others wait.
func (l *line) crowding(t *tenant) int { return t.running * 2 / l.workers }

// turn gives a revocation a head start over other tenants' work, and a retry as much of a delay.
func (l *line) turn(t *tenant) int {
	switch t.jobs[0].Priority {
	case Revocation:
		return t.started - l.workers
	case Retry:
		return t.started + l.workers
	default:
		return t.started
	}
}
