package access

import (
	"cmp"
	"slices"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/engine/credential"
	"github.com/latchkey-dev/latchkey/internal/report/condition"
	"github.com/latchkey-dev/latchkey/internal/report/reason"
)

// Outdated reports whether a run left work undone, so that a status would be about an earlier spec.
func (a Access) Outdated(outputs []credential.Status) bool {
	return a.Account.Outdated || slices.ContainsFunc(outputs, func(s credential.Status) bool { return s.Outdated })
}

// Status sets Ready among the conditions. That is false for the first fault of
// the spec, the grants, what else is blocking and the outputs, but stays true
// while a valid credential fails to renew.
func (a Access) Status(conditions *condition.Set, generation int64, outputs []credential.Status, blocking *reason.Problem) v1alpha1.ClusterAccessStatus {
	status := v1alpha1.ClusterAccessStatus{ObservedGeneration: generation, Account: a.Account.User()}
	var stopped *reason.Problem
	unready := cmp.Or(a.Terms.Hold, blocking, a.MissingRole())
	for _, output := range outputs {
		entry := v1alpha1.OutputStatus{
			Namespace: output.Secret.Namespace, Name: output.Secret.Name, Ready: output.Ready,
			RenewAt: condition.Time(output.RenewAt), ExpiresAt: condition.Time(output.ExpiresAt),
		}
		if output.Problem != nil {
			entry.Reason, entry.Message = string(output.Problem.Reason), output.Problem.Message
		}
		status.Outputs = append(status.Outputs, entry)
		stopped, unready = cmp.Or(stopped, output.Stopped()), cmp.Or(unready, output.Unready())
	}
	conditions.Report(v1alpha1.ConditionReady, cmp.Or(stopped, unready), "the grants are in place, and each output has a token that works")
	status.Conditions = conditions.Conditions
	return status
}
