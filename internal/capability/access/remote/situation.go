package remote

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/latchkey-dev/latchkey/internal/engine/batch"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/engine/rotation"
	"github.com/latchkey-dev/latchkey/internal/kube/naming"
)

// situation gathers what the decision needs, from the snapshots or from an attempt's live reads.
func (t *reconciler) situation() Situation {
	known, plan := t.Ledger.Remote, t.plan()
	s := Situation{
		Source: t.lifecycle(), Ledger: t.ledgerState(), Admitted: t.Access.Admitted != "",
		Failure: t.Ledger.Failure, Plan: plan.Digest(), Down: known.Down,
		Revoking: t.withdrawing(), TokensDue: known.Swept != t.digestInUse(),
		CheckDue: rotation.VerifyDue(plan.Source.String(), t.VerifyInterval, t.Now),
	}
	s.Restoring = !t.purging && (t.awaitsSource() || t.awaitsLedger())
	s.Prompted = t.purging || t.newKubeconfig || (s.Source != Wanted && t.Object.Abandoned)
	// A ledger without an owner also lacks the rest of what a sync notes.
	s.Unapplied = s.Plan != t.Ledger.Applied || s.Revoking || known.Owner == ""

	// What a lost ledger had yet to withdraw is not known.
	s.Revoking = s.Revoking || (s.Ledger == Lost && (plan.Revoke != "" || len(plan.Objects) == 0))

	asked := sets.New[record.Place]()
	for _, req := range t.Requests() {
		work := t.Work(req)
		asked.Insert(req.Secret)
		s.TokensDue = s.TokensDue || work.Skip() == ""
		s.Revoking = s.Revoking || work.Priority() == batch.Revocation
		// An issue may have failed for want of the account.
		s.Unapplied = s.Unapplied || work.Priority() == batch.Retry
	}
	for _, rec := range t.Records {
		s.Revoking = s.Revoking || rec.State.Revoking != "" || (rec.State.Live && !asked.Has(rec.Secret))
	}
	return s
}

func (t *reconciler) lifecycle() Lifecycle {
	deadline := t.Access.Desired.Deadline
	switch {
	case t.Object.Deleted, t.replaced():
		return Gone
	case !deadline.IsZero() && !t.Now.Before(deadline):
		return Ended
	default:
		return Wanted
	}
}

// replaced reports whether the ledger is an earlier source's. Only a restore, which has
// the same spec, inherits a renewer: creating an object takes less than changing one that has one.
func (t *reconciler) replaced() bool {
	known := t.Ledger.Remote
	if known.Spec == nil || known.Lost || t.Access.Spec.Target == nil {
		return false
	}
	owner := cmp.Or(known.Owner, t.Ledger.Source.UID)
	stranger := owner != "" && owner != t.Access.Source.UID && t.Ledger.Admitted != t.Object.Digest
	return (stranger && known.Renewer != "") || known.Spec.KubeconfigSecretRef != t.Access.Spec.Target.KubeconfigSecretRef
}

func (t *reconciler) ledgerState() LedgerState {
	switch known := t.Ledger.Remote; {
	case known.Closed:
		return Closed
	case known.Lost, !pinned(t.Ledger) && t.wasServed():
		return Lost
	case known.Spec == nil && !pinned(t.Ledger):
		return Unwritten
	default:
		return Open
	}
}

// wasServed reports whether anything apart from the ledger shows that something was made in the target.
func (t *reconciler) wasServed() bool {
	for _, rec := range t.Records {
		if rec.State.Live || rec.Pin.Server != "" {
			return true
		}
	}
	shown := t.Object.Status.Target
	return t.hasRenewerSecret() || (t.Ledger.Remote.Spec == nil && shown != nil && shown.Server != "")
}

func (t *reconciler) hasRenewerSecret() bool {
	_, published := t.Published[t.renewerID().Secret]
	return published
}

// withdrawing reports whether the ledger lists an account or a binding that has to go.
func (t *reconciler) withdrawing() bool {
	stale := t.Ledger.Remote.Renewer != "" && t.Ledger.Remote.RenewerFor != epoch(t.Access.Source, t.Ledger)
	return stale || t.plan().Withdraws(t.Ledger, infrastructure) || slices.ContainsFunc(t.Ledger.Made, replacedRenewer(&t.Ledger))
}

// digestInUse changes whenever a token may have been left behind.
func (t *reconciler) digestInUse() string {
	parts := []string{t.Published[t.renewerID().Secret].ResourceVersion}
	for _, rec := range t.Records {
		parts = append(parts, string(rec.UID))
	}
	slices.Sort(parts)
	return naming.Digest(parts...)
}

// awaitsSource reports whether a restore has just brought back a part of a source that is not there.
func (t *reconciler) awaitsSource() bool {
	if !t.Object.Deleted || t.Object.HasFinalizer {
		return false
	}
	if t.ledgerState() != Lost || t.Ledger.Remote.Lost {
		return record.JustArrived(t.Ledger.RestoredAt, t.Now)
	}
	for _, rec := range t.Records {
		if t.Published[rec.Secret].UID != rec.Published.UID && record.JustArrived(rec.CreatedAt, t.Now) {
			return true
		}
	}
	renewer := t.Published[t.renewerID().Secret]
	return renewer.UID != t.Record(t.renewerID()).Published.UID && record.JustArrived(renewer.CreatedAt, t.Now)
}

// awaitsLedger reports whether a restore may have brought the source back first, as a finalizer and no status suggest.
// A restore skips what exists, so a new ledger would keep the real one out.
func (t *reconciler) awaitsLedger() bool {
	known := t.Ledger.Remote
	restored := t.Object.HasFinalizer && !t.Object.Deleted && t.Object.Status.Target == nil && record.JustArrived(t.Access.Desired.CreatedAt, t.Now)
	if !restored || known.Spec != nil || known.Lost {
		return false
	}
	for _, rec := range t.Records {
		if rec.State.SourceUID == string(t.Access.Source.UID) {
			return false
		}
	}
	return t.given == nil || t.wasServed()
}
