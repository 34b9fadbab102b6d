package inventory

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/report/reason"
)

// overdueAfter allows for a tick, and for a run that had much to do.
const overdueAfter = time.Minute

// stateOf adds to the problem that Latchkey has reported, if any, what shows that Latchkey is not running.
func stateOf(item Item, reported *reason.Problem) reason.Note {
	switch {
	case reported != nil:
		return reported.Note()
	case item.IsZero():
		return reason.Pending.Note("no token has been issued: if this lasts, check that Latchkey is running and the capability is enabled")
	case !item.Valid(item.Now):
		return reason.Expired.Note("the token has expired: check that Latchkey is running")
	case item.Now.Sub(item.RenewAt) > overdueAfter:
		return Overdue.Note("the token was not renewed in time: check that Latchkey is running")
	case item.Record.Upstream.Problem != nil:
		return item.Record.Upstream.Problem.Note()
	default:
		return reason.Note{Reason: Ready}
	}
}

// ownStatus is the part of a status that all of Latchkey's own kinds share.
type ownStatus struct {
	Status struct {
		Conditions []metav1.Condition      `json:"conditions"`
		Outputs    []v1alpha1.OutputStatus `json:"outputs"`
		Logins     *v1alpha1.LoginsStatus  `json:"logins"`
		LastLogin  *v1alpha1.LastLogin     `json:"lastLogin"`
	} `json:"status"`
}

func (s Source) ownStatus() (own ownStatus) {
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(s.Object.Object, &own)
	return own
}

// problem is what the status of one of Latchkey's own kinds says is wrong with the credential in a Secret.
func (s Source) problem(secret record.Place) *reason.Problem {
	if s.APIVersion != v1alpha1.GroupVersion.String() {
		return nil
	}
	own := s.ownStatus()
	ready := meta.FindStatusCondition(own.Status.Conditions, v1alpha1.ConditionReady)
	if ready == nil || ready.Status == metav1.ConditionTrue {
		return nil
	}
	// Where an output or the logins have that reason, each speaks for itself. Any other is the whole source's.
	inAPart := slices.ContainsFunc(own.Status.Outputs, func(o v1alpha1.OutputStatus) bool { return o.Reason == ready.Reason }) ||
		(own.Status.Logins != nil && own.Status.Logins.Reason == ready.Reason)
	for _, output := range own.Status.Outputs {
		if !inAPart || (record.Place{Namespace: output.Namespace, Name: output.Name}) != secret {
			continue
		}
		if output.Reason == "" {
			return nil
		}
		return &reason.Problem{Reason: reason.Reason(output.Reason), Message: output.Message}
	}
	return &reason.Problem{Reason: reason.Reason(ready.Reason), Message: ready.Message}
}
