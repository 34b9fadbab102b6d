package remote

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/capability/access"
	"github.com/latchkey-dev/latchkey/internal/engine/account"
	"github.com/latchkey-dev/latchkey/internal/engine/batch"
	"github.com/latchkey-dev/latchkey/internal/engine/credential"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/report/reason"
	"github.com/latchkey-dev/latchkey/internal/settings/duration"
)

// Turn is the work for the target. Nothing there can be watched, so it is contacted when the
// snapshots show work for it, and once in each verifyInterval. The turn ends by calling report.
func (t *reconciler) Turn(claims access.Claims, report func(credential.Statuses)) batch.Turn {
	situation := t.situation()
	return batch.Turn{Server: t.Access.Source.Name, Revision: t.Object.Revision, Priority: situation.priority(t.Now), Do: func(ctx context.Context) {
		defer t.disconnect()
		if err := t.serve(ctx, claims, report); err != nil && !kube.Stale(err) {
			t.Events.EmitOnce(ctx, t.Access.Source.Reference(), reason.GrantFailed.Wrap(err))
		}
	}}
}

func (t *reconciler) serve(ctx context.Context, claims access.Claims, report func(credential.Statuses)) (err error) {
	began := t.Now
	if err := t.lookAtKubeconfig(ctx); err != nil {
		return err
	}
	action := Decide(t.situation(), t.Now)
	switch action {
	case Wait:
		t.Events.EmitOnce(ctx, t.Access.Source.Reference(), reason.Pending.Because(
			"this looks like a restore, so for up to %s nothing is revoked or issued until the rest is back", duration.Format(record.RestoreGrace)))
	case Rest:
		t.Skipped(ctx, t.Access.Source, "nothing is due in its target, or it is too soon after a failure")
	default:
		if action, err = t.apply(ctx); err != nil {
			return err
		}
	}
	if action == Wait {
		t.Skipped(ctx, t.Access.Source, "it has changed since the snapshot, or a restore may be under way")
		return nil
	}
	if t.conn != nil {
		// The attempt may have taken long, and tokens are timed by this clock.
		if t.Now, err = t.API.Now(ctx); err != nil {
			return err
		}
		t.Events.Now = t.Now
	}

	statuses := t.reconcile(ctx, claims, began)
	report(statuses)
	t.writeStatus(ctx, statuses)
	if Decide(t.situation(), t.Now) == Forget && action != Rest {
		return t.forget(ctx)
	}
	return nil
}

func (t *reconciler) lookAtKubeconfig(ctx context.Context) (err error) {
	t.given, err = readGiven(ctx, t.API, t.spec())
	t.newKubeconfig = versionOf(t.given) != t.Ledger.Remote.Kubeconfig
	return err
}

// confirm checks the snapshot before an attempt, and holds the source before anything is made for it.
func (t *reconciler) confirm(ctx context.Context) (current bool, err error) {
	live, err := t.reread(ctx, t)
	if err != nil || (!live.Deleted && live.Revision != t.Object.Revision) {
		return false, err
	}
	if t.Object = live; !live.Deleted && !live.HasFinalizer {
		err = setFinalizer(ctx, t.API, t.Access.Source, controllerutil.AddFinalizer)
	}
	return err == nil, err
}

// load reads live the ledger, the records and the renewer's Secret, which is nil if there is none.
func (t *reconciler) load(ctx context.Context) (live *account.LiveLedger, renewer *corev1.Secret, err error) {
	places := sets.KeySet(t.Records)
	for _, id := range t.credentials() {
		places.Insert(t.RecordPlace(id))
	}
	records := map[record.Place]*record.Stored{}
	for place := range places {
		rec, err := credential.FindRecord(ctx, t.API, t.Store, place)
		if err != nil {
			return nil, nil, err
		}
		if rec != nil && !rec.Deleting {
			records[place] = rec
		}
	}
	place := t.renewerID().Secret
	if renewer, err = kube.Find[corev1.Secret](ctx, t.API, place.Namespace, place.Name); err != nil {
		return nil, nil, err
	}
	if live, err = t.openLedger(ctx); err != nil {
		return nil, nil, err
	}
	if delete(t.Published, place); renewer != nil {
		t.Published[place] = credential.MetaOf(renewer)
	}
	t.Records, t.Ledger = records, live.Ledger
	t.inUse = t.digestInUse()
	return live, renewer, nil
}

func (t *reconciler) openLedger(ctx context.Context) (*account.LiveLedger, error) {
	return account.Open(ctx, t.API, t.Store, t.Access.Source)
}

// forget deletes the ledger and lets the source go, once nothing else is left of it.
func (t *reconciler) forget(ctx context.Context) error {
	live, renewer, err := t.load(ctx)
	if err != nil || len(t.Records) > 0 || renewer != nil || Decide(t.situation(), t.Now) != Forget {
		return err
	}
	if !t.Object.Deleted && t.Object.Status.Target != nil {
		// That status would be taken for the sign of a lost ledger.
		return nil
	}
	if err := live.Delete(ctx); err != nil || !t.Object.Deleted || !t.Object.HasFinalizer {
		return err
	}
	return client.IgnoreNotFound(setFinalizer(ctx, t.API, t.Access.Source, controllerutil.RemoveFinalizer))
}

// setFinalizer patches only metadata, which keeps the spec as it was admitted.
func setFinalizer(ctx context.Context, api client.Client, source record.Source, edit func(client.Object, string) bool) error {
	object := &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: source.APIVersion, Kind: source.Kind}}
	if err := api.Get(ctx, client.ObjectKey{Name: source.Name}, object); err != nil {
		return err
	}
	patch := client.MergeFromWithOptions(object.DeepCopy(), client.MergeFromWithOptimisticLock{})
	if object.UID != source.UID || !edit(object, v1alpha1.FinalizerTarget) {
		return nil
	}
	return api.Patch(ctx, object, patch)
}
