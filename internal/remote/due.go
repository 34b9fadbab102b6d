package remote

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/latchkey-dev/latchkey/internal/access"
	"github.com/latchkey-dev/latchkey/internal/account"
	"github.com/latchkey-dev/latchkey/internal/batch"
	"github.com/latchkey-dev/latchkey/internal/credential"
	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/naming"
	"github.com/latchkey-dev/latchkey/internal/reason"
	"github.com/latchkey-dev/latchkey/internal/record"
	"github.com/latchkey-dev/latchkey/internal/rotation"
)

// Job visits the target if it needs that.
func (t *Target) Job() batch.Job {
	priority := batch.Change
	if t.Ledger.Target.Down {
		priority = batch.Retry
	}
	return batch.Job{Priority: priority, Do: func(ctx context.Context) {
		if err := t.tend(ctx); err != nil && !kube.Stale(err) {
			t.Events.Stand(ctx, t.Access.Source.Reference(), reason.GrantFailed.Wrap(err))
		}
	}}
}

func (t *Target) tend(ctx context.Context) error {
	if t.Ledger.Target.Closed {
		return t.forget(ctx)
	}
	if t.untouchable() || t.AwaitsSource() {
		return nil
	}
	given, err := t.readGiven(ctx)
	if err != nil || t.awaitsLedger(given) || !t.due(versionOf(given)) {
		return err
	}
	if current, err := t.Confirm(ctx); err != nil || !current {
		return err
	}
	book, err := t.openBook(ctx)
	if err != nil {
		return err
	}
	t.Ledger = book.Ledger
	if t.Ledger.Target.Closed || t.untouchable() {
		return nil
	}
	return t.visit(ctx, book, given)
}

// untouchable is true while no spec has been admitted. Not even the kubeconfig is read then.
func (t *Target) untouchable() bool {
	return t.Ledger.Target.Spec == nil && (t.Deleted || t.Access.Admitted == "")
}

func versionOf(secret *corev1.Secret) string {
	if secret == nil {
		return ""
	}
	return secret.ResourceVersion
}

// due reports whether there is work in the target, or its turn for a check has come.
func (t *Target) due(kubeconfigVersion string) bool {
	plan, known, failure := t.plan(), t.Ledger.Target, t.Ledger.Failure
	digest := plan.Digest()
	switch {
	case kubeconfigVersion != known.Kubeconfig, t.Deleted && t.Abandoned:
		return true
	case t.revoking(plan) && !failure.DelaysRevocation(digest, t.Now):
		return true
	case failure.Problem != nil && !failure.Delays(digest, t.Now):
		return true
	case known.Down, t.closing():
		return false
	case failure.Problem == nil && (digest != t.Ledger.Applied || known.Swept != t.inUse()):
		return true
	default:
		return slices.ContainsFunc(t.Requests(), t.Needs) || rotation.VerifyDue(plan.Source.String(), t.VerifyInterval, t.Now)
	}
}

// revoking reports whether something in the target has yet to be taken away.
func (t *Target) revoking(plan account.Plan) bool {
	if t.closing() {
		return true
	}
	replaced := func(made record.Made) bool { return isRenewer(made.Ref) && made.Name != t.Ledger.Target.Renewer }
	unfinished := func(anchor credential.Anchor) bool {
		return anchor.State.Revoking != "" || (anchor.Secret != t.renewerID().Secret && !access.Publishes(t.Access.Spec, anchor.Secret))
	}
	return plan.Withdraws(t.Ledger, infrastructure) || slices.ContainsFunc(t.Ledger.Made, replaced) || slices.ContainsFunc(t.Anchors, unfinished)
}

// inUse changes whenever a token may have been left behind.
func (t *Target) inUse() string {
	parts := []string{t.Published[t.renewerID().Secret].ResourceVersion}
	for _, anchor := range t.Anchors {
		parts = append(parts, string(anchor.UID))
	}
	slices.Sort(parts)
	return naming.Digest(parts...)
}
