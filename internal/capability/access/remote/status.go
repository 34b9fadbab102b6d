package remote

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"k8s.io/utils/ptr"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/capability/access"
	"github.com/latchkey-dev/latchkey/internal/engine/credential"
	"github.com/latchkey-dev/latchkey/internal/report/condition"
	"github.com/latchkey-dev/latchkey/internal/report/reason"
	"github.com/latchkey-dev/latchkey/internal/report/status"
)

// writeStatus does not leave that to the patch collector, which waits for the slowest target's turn.
func (t *reconciler) writeStatus(ctx context.Context, statuses credential.Statuses) {
	if t.Object.Revision == "" {
		return
	}
	next, current := t.status(statuses)
	if !current {
		t.Skipped(ctx, t.Access.Source, "its status would be about an earlier spec")
		return
	}
	ctx, cancel := context.WithTimeout(ctx, homeTimeout)
	defer cancel()
	if err := status.Write(ctx, status.Through(t.API), t.Access.Source.Reference(), t.Object.Status, next); err != nil {
		t.Log.Warn("could not write a status, and will try again", "source", t.Access.Source.String(), "error", err)
	} else if ctx.Err() == nil {
		t.Object.Status = next
	}
}

// status reports on the source, given the statuses of its Requests. It returns false if the turn left work undone.
func (t *reconciler) status(statuses credential.Statuses) (status v1alpha1.ClusterAccessStatus, current bool) {
	a, lifecycle := t.served(), t.lifecycle()
	var outputs []credential.Status
	if lifecycle != Gone {
		outputs = a.OutputStatuses(statuses)
	}
	var renewer *credential.Status
	if lifecycle == Wanted && t.Ledger.Remote.Renewer != "" {
		renewer = new(statuses[t.renewerID()])
	}
	if a.Outdated(outputs) || (renewer != nil && renewer.Outdated) {
		return status, false
	}

	found := t.diagnose(outputs, renewer)
	conditions := condition.From(t.Object.Status.Conditions, t.Object.Generation, t.Now)
	if state := t.ledgerState(); state == Unwritten || (state == Closed && abandoned(t.Ledger) == nil) {
		conditions.Drop(v1alpha1.ConditionTargetReady)
	} else {
		conditions.Report(v1alpha1.ConditionTargetReady, found.target, t.reachable())
	}
	if lifecycle == Wanted && (a.Spec.Target.SelfRenew || renewer != nil) {
		conditions.Report(v1alpha1.ConditionSelfRenewing, found.renewer, independence(*a.Spec.Target))
	} else {
		conditions.Drop(v1alpha1.ConditionSelfRenewing)
	}
	if status = a.Status(conditions, t.Object.Generation, outputs, found.blocking); lifecycle != Wanted && found.blocking != nil {
		// That it has ended is not the whole truth while something is left.
		conditions.Report(v1alpha1.ConditionReady, found.blocking, "")
		status.Conditions = conditions.Conditions
	}
	status.Target = t.targetStatus(renewer)
	if state := t.ledgerState(); state == Lost || (state == Open && lifecycle != Wanted) {
		status.Account = t.Object.Status.Account
	}
	return status, true
}

// diagnosis has the problem that each condition shows, so that they agree.
type diagnosis struct {
	// target is why nothing can be done there, and blocking what keeps the access from being Ready whatever its outputs are.
	target, blocking *reason.Problem
	// renewer is why the kubeconfig may not be deleted.
	renewer *reason.Problem
}

func (t *reconciler) diagnose(outputs []credential.Status, renewer *credential.Status) (d diagnosis) {
	known, failure := t.Ledger.Remote, t.Ledger.Failure.Problem
	if known.Down || unusable(failure) || abandoned(t.Ledger) != nil {
		d.target = failure
	}
	for _, status := range append(slices.Clone(outputs), ptr.Deref(renewer, credential.Status{})) {
		if d.target == nil && disconnects(status.Problem) {
			d.target = status.Problem
		}
	}

	// An outage alone leaves Ready to the outputs, if all that was asked for had been done.
	mistaken := failure != nil && (failure.Reason == reason.DifferentCluster || failure.Reason == reason.InvalidKubeconfig)
	if !known.Down || mistaken || t.Ledger.Applied != t.plan().Digest() || t.withdrawing() || t.lifecycle() != Wanted {
		d.blocking = failure
	}
	switch {
	case t.lifecycle() == Gone:
		d.blocking = cmp.Or(failure, reason.SourceRemoved.Because("what was made in the target is being removed"))
	case t.lifecycle() == Ended:
	case renewer != nil:
		d.blocking = cmp.Or(d.blocking, renewer.Unready())
	case t.Access.Spec.Target.SelfRenew:
		d.blocking = cmp.Or(d.blocking, failure, t.Access.Desired.Holds.First(), reason.Pending.Because("Latchkey has no credential of its own in the target yet"))
	}

	// The renewer is made to outlast a target that does not answer, and no other trouble.
	lasting := func(problem *reason.Problem) *reason.Problem {
		if problem == nil || problem.Reason == reason.Unreachable {
			return nil
		}
		return problem
	}
	d.renewer = cmp.Or(lasting(d.target), d.blocking, lasting(ptr.Deref(renewer, credential.Status{}).Problem))
	return d
}

func (t *reconciler) reachable() string {
	const message = "the target answers, and accepts Latchkey"
	if ignored := t.Ledger.Remote.Ignored; ignored != nil {
		return message + ". Its renewer is used, since " + ignored.Message
	}
	return message
}

func independence(spec v1alpha1.Target) string {
	given := access.KubeconfigPlace(spec)
	if !spec.SelfRenew {
		return fmt.Sprintf("selfRenew is off, but Latchkey keeps its own credential until Secret %s has a working kubeconfig", given)
	}
	return fmt.Sprintf("Latchkey has its own credential in the target, so Secret %s may be deleted. "+
		"It is needed again only for wider grants, or after an outage longer than that credential has left", given)
}

func (t *reconciler) targetStatus(renewer *credential.Status) *v1alpha1.TargetStatus {
	known, before := t.Ledger.Remote, ptr.Deref(t.Object.Status.Target, v1alpha1.TargetStatus{})
	if t.ledgerState() == Unwritten || (known.Closed && t.lifecycle() == Gone) {
		return nil
	}
	status := &v1alpha1.TargetStatus{Server: known.Server, ObservedKubeconfig: known.Kubeconfig, LastHandledRevoke: before.LastHandledRevoke}
	switch state := t.ledgerState(); {
	case state == Closed && abandoned(t.Ledger) == nil:
		status.LastHandledRevoke = t.Access.Desired.Revoke
	case state == Open && t.lifecycle() == Wanted && !t.withdrawing():
		status.LastHandledRevoke = t.Ledger.Revoke
	}
	// The admission policy goes by this, so it stays for as long as the renewer may.
	if renewer != nil && (!renewer.IsZero() || t.hasRenewerSecret()) {
		status.Renewer = &v1alpha1.RenewerStatus{
			IssuedAt: condition.Time(renewer.IssuedAt), RenewAt: condition.Time(renewer.RenewAt), ExpiresAt: condition.Time(renewer.ExpiresAt),
			Grantable: slices.DeleteFunc(slices.Clone(known.Grantable), func(g v1alpha1.Grant) bool { return slices.Contains(known.MissingRoles, access.Role(g)) }),
		}
	} else if t.hasRenewerSecret() && !known.Closed {
		status.Renewer = cmp.Or(before.Renewer, &v1alpha1.RenewerStatus{})
	}
	return status
}
