package access

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/binding/watch"
	"github.com/latchkey-dev/latchkey/internal/capability"
	"github.com/latchkey-dev/latchkey/internal/capability/access/login"
	"github.com/latchkey-dev/latchkey/internal/engine/account"
	"github.com/latchkey-dev/latchkey/internal/engine/batch"
	"github.com/latchkey-dev/latchkey/internal/engine/credential"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/engine/rotation"
	"github.com/latchkey-dev/latchkey/internal/report/condition"
	"github.com/latchkey-dev/latchkey/internal/report/reason"
	"github.com/latchkey-dev/latchkey/internal/report/status"
)

// Conclude is the rest of a run once the plans are carried out. It publishes the outputs, and reports on them and on the logins.
func Conclude(
	ctx context.Context, p *capability.Pass, accesses []Access, results account.Results, requests []credential.Request, extra ...batch.Job,
) (credential.Statuses, error) {
	logins := loginStatuses(p, accesses, results)
	Arbitrate(p.View, requests).Hold(requests)
	statuses := p.NewRun().Reconcile(ctx, requests, append(extra, reportLogins(p, logins)...)...)
	for _, one := range logins {
		statuses[one.ID] = one
	}
	return statuses, writeStatuses(ctx, p, accesses, statuses)
}

// loginStatuses has one too for each source that is gone, while its tokens are not.
func loginStatuses(p *capability.Pass, accesses []Access, results account.Results) (statuses []credential.Status) {
	served := make(map[record.Source]bool, len(accesses))
	for _, a := range accesses {
		if served[a.Source] = true; a.Logins != nil {
			statuses = append(statuses, a.Logins.Status)
		}
	}
	for source, result := range results {
		if problem := login.Unrevoked(result); problem != nil && !served[source] {
			statuses = append(statuses, credential.Status{ID: record.ID{Capability: p.View.Capability, Source: source}, Problem: problem})
		}
	}
	return statuses
}

// ofLogins are the reasons that no record and no ledger reports for logins.
var ofLogins = []reason.Reason{reason.InvalidSpec, reason.GatewayDisabled, reason.RevokeFailed}

func reportLogins(p *capability.Pass, statuses []credential.Status) (jobs []batch.Job) {
	for _, one := range statuses {
		about := one.Source.Reference()
		if one.Problem != nil && slices.Contains(ofLogins, one.Problem.Reason) && !p.View.Events.Reported(about, one.Problem) {
			report := func(ctx context.Context) { p.View.Events.EmitOnce(ctx, about, one.Problem) }
			jobs = append(jobs, batch.Job{Priority: batch.Check, Tenant: one.Source.Namespace, Do: report})
		}
	}
	return jobs
}

func writeStatuses(ctx context.Context, p *capability.Pass, accesses []Access, statuses credential.Statuses) (err error) {
	send := p.CollectedStatus()
	external, noAddress := watch.Cluster(p.Input).External("")
	trust := sync.OnceValues(func() (metav1.ConditionStatus, reason.Note) {
		// Short, because many clusters drop connections from inside to their own external address.
		return Trust(ctx, p.Connect, external, 500*time.Millisecond)
	})
	for _, a := range accesses {
		outputs := a.OutputStatuses(statuses)
		if a.Outdated(outputs) {
			p.View.Skipped(ctx, a.Source, "its status would be about an earlier spec")
			continue
		}
		conditions := condition.From(a.shown.Conditions, a.generation, p.View.Now)
		next := a.Status(conditions, a.generation, outputs, a.Account.Problem)
		usesExternal := slices.ContainsFunc(a.Spec.Outputs, func(o v1alpha1.Output) bool { return Server(o) == v1alpha1.ServerExternal })
		unchecked := meta.FindStatusCondition(next.Conditions, v1alpha1.ConditionServerTrusted) == nil
		if !usesExternal || noAddress != nil {
			conditions.Drop(v1alpha1.ConditionServerTrusted)
		} else if unchecked || !equality.Semantic.DeepEqual(next, a.shown) || rotation.VerifyDue("trust", p.View.VerifyInterval, p.View.Now) {
			verdict, why := trust()
			conditions.Put(v1alpha1.ConditionServerTrusted, verdict, why)
		}
		next.Conditions = conditions.Conditions
		err = errors.Join(err, status.Write(ctx, send, a.Source.Reference(), a.shown, next))
	}
	return err
}
