package account

import (
	"context"
	"slices"
	"sync"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/engine/batch"
	"github.com/latchkey-dev/latchkey/internal/engine/credential"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/engine/rotation"
	"github.com/latchkey-dev/latchkey/internal/issuer/satoken"
	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/kube/platform"
	"github.com/latchkey-dev/latchkey/internal/report/reason"
)

// Local is one pass over a capability's accounts in this cluster. As with
// credentials, snapshots only say which need a look.
type Local struct {
	*credential.Run
	Capability v1alpha1.Capability
	Platform   platform.Platform
	// Ledgers are by their source's mark, and Seen has each labelled object.
	Ledgers map[string]record.Ledger
	Seen    map[record.Ref]Sighting
	Names   Namer
	// Exists reads a source live.
	Exists func(context.Context, record.Source) (bool, error)
	// Anchors is set if the accounts are not in the module's namespace, and Anchored is their snapshot.
	Anchors  *satoken.Anchors
	Anchored []satoken.AnchorSighting
}

// Issuer makes an account's tokens.
func (l Local) Issuer(account satoken.Account) credential.Issuer {
	if l.Anchors != nil {
		return l.Anchors.Issuer(account)
	}
	return satoken.Issuer{API: l.API, Account: account}
}

// Reconcile carries out the plans, and removes all that was made for any other source.
func (l Local) Reconcile(ctx context.Context, plans []Plan) []Result {
	var jobs []batch.Job
	results, planned := make([]Result, len(plans)), make(map[string]*Plan, len(plans))
	for i, plan := range plans {
		planned[plan.Source.String()] = &plans[i]
		ledger, recorded := l.Ledgers[plan.Source.String()]
		if !recorded && (plan.Admitted == "" || len(plan.Objects) == 0) {
			continue
		}
		digest := plan.Digest()
		results[i] = plan.Result(ledger, digest)
		if priority, needed := l.triage(plan, digest, ledger); needed {
			results[i].Outdated = priority != batch.Check
			jobs = append(jobs, batch.Job{Priority: priority, Tenant: plan.Source.Namespace, Do: func(ctx context.Context) {
				if ledger, err := l.apply(ctx, plan, digest); err == nil {
					results[i] = plan.Result(ledger, digest)
				} else if !kube.Stale(err) {
					results[i].Problem, results[i].Outdated = reason.GrantFailed.Wrap(err), false
					l.Events.Stand(ctx, plan.Source.Reference(), results[i].Problem)
				}
			}})
		}
	}
	for mark, ledger := range l.Ledgers {
		if planned[mark] == nil {
			jobs = append(jobs, batch.Job{Priority: batch.Revocation, Tenant: ledger.Source.Namespace, Do: func(ctx context.Context) {
				if err := l.retire(ctx, ledger.Source); err != nil {
					l.Log.Warn("could not remove an account, and will try again", "source", mark, "error", err)
				}
			}})
		}
	}
	if l.Anchors != nil {
		jobs = append(jobs, l.Anchors.Sweep(l.Run, l.Anchored)...)
	}
	var stuck sync.Map
	for _, seen := range l.strays(planned) {
		jobs = append(jobs, batch.Job{Priority: batch.Revocation, Tenant: seen.Namespace, Do: func(ctx context.Context) {
			if err := l.removeStray(ctx, seen, planned[seen.Source.String()] != nil); err != nil && !kube.Stale(err) {
				stuck.Store(seen.Source.String(), reason.GrantFailed.Wrap(err))
				l.Log.Warn("could not remove what no ledger lists, and will try again", "source", seen.Source.String(), "error", err)
			}
		}})
	}
	batch.RunBriefly(ctx, jobs)
	for i, plan := range plans {
		if problem, found := stuck.Load(plan.Source.String()); found {
			results[i].Problem = problem.(*reason.Problem)
		}
	}
	return results
}

func (l Local) triage(plan Plan, digest string, ledger record.Ledger) (batch.Priority, bool) {
	drifted := func(made record.Made) bool { return l.Seen[made.Ref].ResourceVersion != made.ResourceVersion }
	switch {
	case digest != ledger.Applied && plan.Withdraws(ledger, Nothing) && ledger.Failure.Terms == digest:
		return batch.Retry, !ledger.Failure.DelaysRevocation(digest, l.Now)
	case digest != ledger.Applied && plan.Withdraws(ledger, Nothing):
		return batch.Revocation, true
	case ledger.Failure.Delays(digest, l.Now):
		return 0, false
	case ledger.Failure.Terms == digest:
		return batch.Retry, true
	case digest != ledger.Applied, ledger.Failure.Problem != nil, slices.ContainsFunc(ledger.Made, drifted):
		return batch.Change, true
	default:
		// A snapshot can hold a ghost of something that was deleted.
		return batch.Check, rotation.VerifyDue(plan.Source.String(), l.VerifyInterval, l.Now)
	}
}

func (l Local) apply(ctx context.Context, plan Plan, digest string) (record.Ledger, error) {
	book, exists, err := l.open(ctx, plan.Source)
	if err != nil {
		return record.Ledger{}, err
	}
	if !exists {
		return record.Ledger{}, book.Dissolve(ctx)
	}
	failure := book.Apply(ctx, l.API, plan, Nothing)
	err = book.Settle(ctx, l.Events, plan.Source, digest, reason.GrantFailed.Wrap(failure))
	return book.Ledger, err
}

func (l Local) retire(ctx context.Context, source record.Source) error {
	book, exists, err := l.open(ctx, source)
	if err != nil || exists {
		return err
	}
	return book.Dissolve(ctx)
}

// open reads a source's ledger live, and whether the source itself exists.
func (l Local) open(ctx context.Context, source record.Source) (book *Book, exists bool, err error) {
	if exists, err = l.Exists(ctx, source); err == nil {
		book, err = Open(ctx, l.API, l.Namespace, l.Capability, source)
	}
	return book, exists, err
}
