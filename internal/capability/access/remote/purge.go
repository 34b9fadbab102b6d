package remote

import (
	"context"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/engine/credential"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/report/reason"
)

// Purge does at once what the hook would if a source were deleted, and leaves the object. Unless
// told to abandon the target, it fails if that cannot be cleaned. It returns what was left there.
func Purge(ctx context.Context, shared *credential.Run, source record.Source, abandon bool) (left *reason.Problem, err error) {
	t := NewTargets(shared, kube.Connect, nil).Of(source)
	defer t.disconnect()
	t.purging, t.Object.Abandoned = true, abandon
	t.Reread = func(context.Context) (Object, error) { return t.Object, nil }
	object, err := kube.Find[v1alpha1.ClusterAccess](ctx, t.API, "", source.Name)
	if err != nil {
		return nil, err
	}
	if object != nil && object.Spec.Target != nil {
		// The person who purges stands in for admission. A pin still limits where the kubeconfig leads.
		t.Access.Source.UID, t.Access.Spec, t.Access.Admitted = object.UID, object.Spec, "purge"
		t.Object.Generation, t.Object.Status, t.Object.Wish, t.Object.Held = object.Generation, object.Status, "purge", true
	}
	if _, err := t.visit(ctx); err != nil {
		return nil, err
	}
	if state := t.ledgerState(); state == Open || state == Lost {
		return nil, t.unlinked()
	}
	left = abandoned(t.Ledger)
	statuses := t.reconcile(ctx, nil, t.Now)
	if len(statuses) > 0 {
		return left, statuses[0].Problem
	}
	t.writeStatus(ctx, nil)
	return left, t.forget(ctx)
}
