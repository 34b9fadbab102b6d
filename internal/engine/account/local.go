package account

import (
	"context"
	"slices"
	"sync"

	"github.com/latchkey-dev/latchkey/internal/engine/batch"
	"github.com/latchkey-dev/latchkey/internal/engine/credential"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/engine/rotation"
	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/kube/platform"
	"github.com/latchkey-dev/latchkey/internal/report/reason"
)

// Snapshot is what a run knows of one capability's accounts in this cluster.
type Snapshot struct {
	// Ledgers are by their source's mark.
	Ledgers  map[string]record.Ledger
	Labelled map[record.Ref]Labelled
}

// Local keeps one capability's accounts in this cluster. As with credentials, snapshots only say which need a look.
type Local struct {
	*credential.View
	seen     Snapshot
	platform platform.Platform
	names    Namer
	exists   func(context.Context, record.Source) (bool, error)
}

// NewLocal takes a live test of whether a source exists.
func NewLocal(view *credential.View, seen Snapshot, on platform.Platform, names Namer, exists func(context.Context, record.Source) (bool, error)) Local {
	return Local{View: view, seen: seen, platform: on, names: names, exists: exists}
}

// Results are those of one run's plans, and of the sources that are gone and could not be cleaned up.
type Results map[record.Source]Result

// Reconcile carries out the plans, removes all that was made for any other source, and does the extra jobs in the same batch.
func (l Local) Reconcile(ctx context.Context, plans []Plan, extra ...batch.Job) Results {
	jobs := extra
	// Each job writes only its own element.
	found, planned := make([]Result, len(plans)), make(map[string]*Plan, len(plans))
	for i, plan := range plans {
		planned[plan.Source.String()] = &plans[i]
		if job := l.job(ctx, plan, &found[i]); job.Do != nil {
			jobs = append(jobs, job)
		}
	}
	var stuck, unretired sync.Map
	for mark, ledger := range l.seen.Ledgers {
		if planned[mark] == nil {
			jobs = append(jobs, batch.Job{Priority: batch.Revocation, Tenant: ledger.Source.Namespace, Do: func(ctx context.Context) {
				if err := l.retire(ctx, ledger.Source); err != nil {
					unretired.Store(ledger.Source, Result{Problem: reason.GrantFailed.Wrap(err), Ledger: ledger})
					l.Log.Warn("could not remove an account, and will try again", "source", mark, "error", err)
				}
			}})
		}
	}
	for _, seen := range l.strays(planned) {
		jobs = append(jobs, batch.Job{Priority: batch.Revocation, Tenant: seen.Namespace, Do: func(ctx context.Context) {
			if err := l.removeStray(ctx, seen, planned[seen.Source.String()] != nil); err != nil && !kube.Stale(err) {
				stuck.Store(seen.Source.String(), reason.GrantFailed.Wrap(err))
				l.Log.Warn("could not remove what no ledger lists, and will try again", "source", seen.Source.String(), "error", err)
			}
		}})
	}
	batch.Brief.Run(ctx, l.Log, jobs)

	results := make(Results, len(plans))
	for source, result := range unretired.Range {
		results[source.(record.Source)] = result.(Result)
	}
	for i, plan := range plans {
		if problem, isStuck := stuck.Load(plan.Source.String()); isStuck {
			found[i].Problem = problem.(*reason.Problem)
		}
		results[plan.Source] = found[i]
	}
	return results
}

// job sets a plan's result from the snapshots, and returns any job for it, which sets that again.
func (l Local) job(ctx context.Context, plan Plan, result *Result) batch.Job {
	ledger, recorded := l.seen.Ledgers[plan.Source.String()]
	// A source whose account is not Latchkey's needs a ledger all the same, to stay admitted.
	if !recorded && (plan.Admitted == "" || (len(plan.Objects) == 0 && plan.makesAccount())) {
		l.Skipped(ctx, plan.Source, "it has no account, and may have none now")
		return batch.Job{}
	}
	digest := plan.Digest()
	*result = plan.Result(ledger, digest)
	work := l.work(plan, digest, ledger)
	if why := work.Skip(); why != "" {
		l.Skipped(ctx, plan.Source, "for its account, "+why)
		return batch.Job{}
	}
	result.Outdated = work.Pending()
	return batch.Job{Priority: work.Priority(), Tenant: plan.Source.Namespace, Do: func(ctx context.Context) {
		switch ledger, err := l.apply(ctx, plan, digest); {
		case err == nil:
			*result = plan.Result(ledger, digest)
		case kube.Stale(err):
			l.Skipped(ctx, plan.Source, "its ledger changed meanwhile, which starts another run")
		default:
			result.Problem, result.Outdated = reason.GrantFailed.Wrap(err), false
			l.Events.EmitOnce(ctx, plan.Source.Reference(), result.Problem)
		}
	}}
}

func (l Local) work(plan Plan, digest string, ledger record.Ledger) batch.Work {
	drifted := func(made record.Made) bool { return l.seen.Labelled[made.Ref].ResourceVersion != made.ResourceVersion }
	work := batch.Work{
		Revokes:    digest != ledger.Applied && plan.Withdraws(ledger, Nothing),
		Changes:    digest != ledger.Applied || ledger.Failure.Problem != nil || slices.ContainsFunc(ledger.Made, drifted),
		Failing:    ledger.Failure.Terms == digest,
		BackingOff: ledger.Failure.Delays(digest, l.Now),
		// A snapshot can hold a ghost of something that was deleted.
		CheckDue: rotation.VerifyDue(plan.Source.String(), l.VerifyInterval, l.Now),
	}
	if work.Revokes {
		work.BackingOff = ledger.Failure.DelaysRevocation(digest, l.Now)
	}
	return work
}

func (l Local) apply(ctx context.Context, plan Plan, digest string) (record.Ledger, error) {
	live, exists, err := l.open(ctx, plan.Source)
	if err != nil {
		return record.Ledger{}, err
	}
	if !exists {
		return record.Ledger{}, live.DeleteWithObjects(ctx)
	}
	failure := live.Apply(ctx, l.API, plan, Nothing)
	err = live.SaveOutcome(ctx, l.Events, plan.Source, digest, reason.GrantFailed.Wrap(failure))
	return live.Ledger, err
}

func (l Local) retire(ctx context.Context, source record.Source) error {
	live, exists, err := l.open(ctx, source)
	if err != nil || exists {
		return err
	}
	return live.DeleteWithObjects(ctx)
}

// open reads a source's ledger live, and whether the source itself exists.
func (l Local) open(ctx context.Context, source record.Source) (live *LiveLedger, exists bool, err error) {
	if exists, err = l.exists(ctx, source); err == nil {
		live, err = Open(ctx, l.API, l.Store, source)
	}
	return live, exists, err
}
