package remote

import (
	"context"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/engine/credential"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/report/reason"
)

// purge does at once what the hook would if a source were deleted, and leaves the object. Unless
// told to abandon the target, it fails if that cannot be cleaned. It returns what was left there.
func purge(ctx context.Context, shared *credential.View, source record.Source, abandon bool) (left *reason.Problem, err error) {
	unchanged := func(_ context.Context, t *reconciler) (Object, error) { return t.Object, nil }
	t := newReconcilers(shared, kube.Connect, nil, unchanged).ensure(source)
	defer t.disconnect()
	t.purging, t.Object.Abandoned = true, abandon
	object, err := kube.Find[v1alpha1.ClusterAccess](ctx, t.API, "", source.Name)
	if err != nil {
		return nil, err
	}
	if object != nil && object.Spec.Target != nil {
		// The person who purges stands in for admission. A pin still limits where the kubeconfig leads.
		t.Access.Source.UID, t.Access.Spec, t.Access.Admitted = object.UID, object.Spec, "purge"
		t.Object.Generation, t.Object.Status, t.Object.Revision, t.Object.HasFinalizer = object.Generation, object.Status, "purge", true
	}
	if _, err := t.apply(ctx); err != nil {
		return nil, err
	}
	if state := t.ledgerState(); state == Open || state == Lost {
		return nil, t.unconnected()
	}
	left = abandoned(t.Ledger)
	for _, stuck := range t.reconcile(ctx, nil, t.Now) {
		return left, stuck.Problem
	}
	t.writeStatus(ctx, nil)
	return left, t.forget(ctx)
}
