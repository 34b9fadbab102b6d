package access

import (
	"cmp"
	"slices"
	"strings"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/engine/credential"
	"github.com/latchkey-dev/latchkey/internal/report/condition"
	"github.com/latchkey-dev/latchkey/internal/report/reason"
)

// OutputStatuses picks the statuses of the outputs, in their order.
func (a Access) OutputStatuses(statuses credential.Statuses) (outputs []credential.Status) {
	for _, output := range a.Spec.Outputs {
		outputs = append(outputs, statuses[a.ID(output)])
	}
	return outputs
}

// Outdated reports whether a run left work undone, so that a status would be about an earlier spec.
func (a Access) Outdated(outputs []credential.Status) bool {
	return a.Account.Outdated || (a.Logins != nil && a.Logins.Outdated) || slices.ContainsFunc(outputs, func(s credential.Status) bool { return s.Outdated })
}

// Status sets Ready among the conditions. Blocking is what is wrong with the account, or with the way to it.
func (a Access) Status(conditions *condition.Set, generation int64, outputs []credential.Status, blocking *reason.Problem) v1alpha1.ClusterAccessStatus {
	status := v1alpha1.ClusterAccessStatus{ObservedGeneration: generation, Account: a.Account.User()}
	for _, output := range outputs {
		entry := v1alpha1.OutputStatus{
			Namespace: output.Secret.Namespace, Name: output.Secret.Name, Ready: output.Ready,
			RenewAt: condition.Time(output.RenewAt), ExpiresAt: condition.Time(output.ExpiresAt),
		}
		if output.Problem != nil {
			entry.Reason, entry.Message = string(output.Problem.Reason), output.Problem.Message
		}
		status.Outputs = append(status.Outputs, entry)
	}
	readiness := credential.Readiness{Held: a.Desired.Holds.First(), Rights: cmp.Or(blocking, a.MissingRole()), Credentials: outputs}
	if a.Logins != nil {
		status.Logins, readiness.Credentials = &a.Logins.Shown, append(slices.Clip(outputs), a.Logins.Status)
	}
	conditions.Report(v1alpha1.ConditionReady, readiness.Problem(), a.inOrder())
	status.Conditions = conditions.Conditions
	return status
}

// inOrder says what is so of an access that is Ready.
func (a Access) inOrder() string {
	var parts []string
	if len(a.Spec.Grants) > 0 {
		parts = append(parts, "the grants are in place")
	}
	if len(a.Spec.Outputs) > 0 {
		parts = append(parts, "each output has a token that works")
	}
	if len(a.Spec.Logins) > 0 {
		parts = append(parts, "the gateway has been given each login")
	}
	return strings.Join(parts, ", and ")
}
