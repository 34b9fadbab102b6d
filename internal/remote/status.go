package remote

import (
	"cmp"
	"fmt"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/access"
	"github.com/latchkey-dev/latchkey/internal/condition"
	"github.com/latchkey-dev/latchkey/internal/credential"
	"github.com/latchkey-dev/latchkey/internal/reason"
)

// Status reports on the source, given the statuses of its Requests. It returns
// false if the run left work undone.
func (t *Target) Status(conditions *condition.Set, generation int64, statuses []credential.Status) (v1alpha1.ClusterAccessStatus, bool) {
	known, failure := t.Ledger.Target, t.Ledger.Failure.Problem
	if t.closing() {
		closing := cmp.Or(failure, reason.Pending.Because("the target is being cleaned"))
		conditions.Report(v1alpha1.ConditionReady, closing, "")
		return v1alpha1.ClusterAccessStatus{ObservedGeneration: generation, Conditions: conditions.Conditions}, failure != nil && !known.Closed
	}
	if t.Access.Outdated(statuses) {
		return v1alpha1.ClusterAccessStatus{}, false
	}
	outputs, renewer := statuses[:len(t.Access.Spec.Outputs)], statuses[len(t.Access.Spec.Outputs):]

	var unusable, blocking *reason.Problem
	if known.Down {
		unusable = failure
	} else if misleading(known.Ignored) {
		unusable = known.Ignored
	}
	// An outage alone leaves Ready to the outputs, if all that was asked for had been made.
	if misleading(unusable) {
		blocking = unusable
	} else if !known.Down || t.Ledger.Applied != t.plan().Digest() {
		blocking = failure
	}
	if known.Spec != nil {
		conditions.Report(v1alpha1.ConditionTargetReady, unusable, "the target answers, and accepts Latchkey")
	}

	if t.Access.Spec.Target.SelfRenew || len(renewer) > 0 {
		dependent := cmp.Or(failure, reason.Pending.Because("Latchkey has no credential of its own in the target yet"))
		if len(renewer) > 0 {
			dependent = renewer[0].Unready()
		}
		blocking = cmp.Or(blocking, dependent)
		if failure != nil && known.Down && failure.Reason == reason.Unauthorized {
			dependent = failure
		}
		conditions.Report(v1alpha1.ConditionSelfRenewing, cmp.Or(dependent, kubeconfigNeeded(blocking)), t.independence())
	} else {
		conditions.Drop(v1alpha1.ConditionSelfRenewing)
	}
	return t.Access.Status(conditions, generation, outputs, blocking), true
}

// kubeconfigNeeded keeps a user from deleting the kubeconfig before all that it is needed for is done.
func kubeconfigNeeded(blocking *reason.Problem) *reason.Problem {
	if misleading(blocking) {
		return nil
	}
	return blocking
}

func (t *Target) independence() string {
	given := access.KubeconfigPlace(*t.Access.Spec.Target)
	if !t.Access.Spec.Target.SelfRenew {
		return fmt.Sprintf("selfRenew is off, but Latchkey keeps its own credential until Secret %s has a working kubeconfig", given)
	}
	return fmt.Sprintf("Latchkey has its own credential in the target, so Secret %s may be deleted. "+
		"It is needed again only for wider grants, or after an outage longer than that credential has left", given)
}
