package remote

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/latchkey-dev/latchkey/internal/record"
)

// AwaitsSource reports whether a restore has just brought the ledger back, and its source may yet follow.
// Cleaning the target would delete the renewer, which nothing in the backup can replace.
func (t *Target) AwaitsSource() bool {
	return t.Deleted && !t.Held && record.JustArrived(t.Ledger.RestoredAt, t.Now)
}

// awaitsLedger reports whether a restore may have brought the source back first, as its finalizer suggests.
// A new ledger would take the place of the one that knows the renewer, and without a kubeconfig could do nothing.
func (t *Target) awaitsLedger(given *corev1.Secret) bool {
	return given == nil && t.Held && t.Ledger.Target.Spec == nil && record.JustArrived(t.Access.Terms.CreatedAt, t.Now)
}
