package account

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/kube"
)

// LiveLedger is one source's ledger, read live, for the length of one job.
type LiveLedger struct {
	record.Ledger
	home   client.Client
	store  record.Store
	stored *corev1.Secret
}

// Open reads a source's ledger from the module's namespace, or starts an empty one.
func Open(ctx context.Context, home client.Client, store record.Store, source record.Source) (*LiveLedger, error) {
	stored, err := kube.Find[corev1.Secret](ctx, home, store.Namespace, record.LedgerName(store.Capability, source))
	if err := cmp.Or(err, record.CheckType(stored)); err != nil {
		return nil, err
	}
	live := &LiveLedger{Ledger: record.Ledger{Capability: store.Capability, Source: source}, home: home, store: store, stored: stored}
	// With no UID, an account that is left from before is replaced.
	live.Source.UID = ""
	if stored == nil {
		return live, nil
	}
	if ledger, readable := record.DecodeLedger(stored); readable {
		live.Ledger = ledger
	}
	return live, nil
}

// ListLedgers lists the ledgers of every capability live.
func ListLedgers(ctx context.Context, api client.Reader, moduleNamespace string) (ledgers []record.Ledger, err error) {
	secrets, err := kube.ListMetadata(ctx, api, kube.Secret, client.InNamespace(moduleNamespace),
		client.HasLabels{v1alpha1.LabelAccount}, client.MatchingFields(record.OfType))
	for _, stored := range secrets {
		if ledger, isLedger := record.LedgerOf(&stored); isLedger {
			ledgers = append(ledgers, ledger)
		}
	}
	return ledgers, err
}

// Save stores the ledger if it has changed.
func (l *LiveLedger) Save(ctx context.Context) (err error) {
	l.stored, err = kube.Save(ctx, l.home, l.store.Namespace, l.stored, l.Encode)
	return err
}

// Delete deletes the ledger.
func (l *LiveLedger) Delete(ctx context.Context) error {
	if l.stored == nil {
		return nil
	}
	return kube.Destroy(ctx, l.home, l.stored)
}

// DeleteWithObjects deletes all that the ledger lists in this cluster, and then the ledger.
func (l *LiveLedger) DeleteWithObjects(ctx context.Context) error {
	if err := l.DeleteObjects(ctx, l.home, Everything); err != nil {
		return err
	}
	return l.Delete(ctx)
}

// Make creates or repairs objects in a cluster. One that fails does not stop the rest.
func (l *LiveLedger) Make(ctx context.Context, api client.Client, objects []Object) error {
	before := l.Ledger
	for _, object := range objects {
		l.Track(cmp.Or(l.Find(object.Ref), record.Made{Ref: object.Ref}))
	}
	if err := l.Save(ctx); err != nil {
		return err
	}
	var errs []error
	for _, object := range objects {
		if object.Complete != nil {
			object = object.Complete(l.Ledger)
		}
		made, err := l.make(ctx, api, object, before.Find(object.Ref))
		if err != nil {
			errs = append(errs, fmt.Errorf("cannot make %s: %w", object.Ref, err))
		}
		if made.Kind == "" {
			// Whoever is to remove it later may have no right to look for it.
			l.Untrack(object.Ref)
		} else {
			l.Track(made)
		}
	}
	return errors.Join(errs...)
}

// Track notes what is known of an object.
func (l *LiveLedger) Track(made record.Made) {
	l.Made = slices.Clone(l.Made)
	if i := slices.IndexFunc(l.Made, func(m record.Made) bool { return m.Ref == made.Ref }); i < 0 {
		l.Made = append(l.Made, made)
	} else {
		l.Made[i] = made
	}
}

// make returns what is known of the object afterwards, which is nothing if it is certainly not there.
func (l *LiveLedger) make(ctx context.Context, api client.Client, want Object, known record.Made) (record.Made, error) {
	object, meta := Blank(want.Ref)
	if err := api.Get(ctx, client.ObjectKeyFromObject(object), object); client.IgnoreNotFound(err) != nil {
		return known, err
	}
	if meta.UID != "" && !l.owns(want.Ref, object) {
		return record.Made{}, errors.New("it exists and is not Latchkey's: delete it")
	}
	before := object.DeepCopyObject()
	if !want.fill(object) || meta.DeletionTimestamp != nil {
		if err := kube.Destroy(ctx, api, object); err != nil {
			return known, err
		}
		object, meta = Blank(want.Ref)
		want.fill(object)
	}
	l.Source.Mark(meta)
	metav1.SetMetaDataLabel(meta, v1alpha1.LabelAccount, string(l.Capability))
	if owner := l.Find(want.Owner); owner.UID != "" {
		meta.OwnerReferences = []metav1.OwnerReference{ownerReference(owner)}
	} else if l.Source.UID != "" {
		l.store.SetOwner(l.Source, meta)
	}

	var err error
	switch {
	case meta.UID == "":
		if err = create(ctx, api, object); kube.Refused(err) {
			return record.Made{}, err
		}
	case !equality.Semantic.DeepEqual(before, object):
		err = api.Update(ctx, object)
	}
	if err != nil {
		return record.Made{Ref: want.Ref, UID: meta.UID}, err
	}
	return record.Made{Ref: want.Ref, UID: meta.UID, ResourceVersion: meta.ResourceVersion}, nil
}

// create is server-side apply, because only that lets RBAC limit creation to a name.
func create(ctx context.Context, api client.Client, object client.Object) error {
	kind, err := api.GroupVersionKindFor(object)
	if err != nil {
		return err
	}
	object.GetObjectKind().SetGroupVersionKind(kind)
	return api.Patch(ctx, object, client.Apply, client.FieldOwner(v1alpha1.ManagedBy))
}

func ownerReference(owner record.Made) metav1.OwnerReference {
	object, _ := Blank(owner.Ref)
	kinds, _, _ := kube.Scheme.ObjectKinds(object)
	return metav1.OwnerReference{APIVersion: kinds[0].GroupVersion().String(), Kind: owner.Kind, Name: owner.Name, UID: owner.UID}
}

// Match picks among the objects that a ledger lists.
type Match func(record.Ref) bool

// Everything matches every object.
func Everything(record.Ref) bool { return true }

// Nothing matches no object.
func Nothing(record.Ref) bool { return false }

// DeleteObjects deletes the listed objects that match, newest first.
func (l *LiveLedger) DeleteObjects(ctx context.Context, api client.Client, matches Match) error {
	var errs []error
	for _, made := range slices.Backward(slices.Clone(l.Made)) {
		if !matches(made.Ref) {
			continue
		}
		if err := l.DeleteObject(ctx, api, made.Ref); err != nil {
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}

// DeleteObject deletes an object if it is this source's, whether or not it is listed.
func (l *LiveLedger) DeleteObject(ctx context.Context, api client.Client, ref record.Ref) error {
	object, _ := Blank(ref)
	err := api.Get(ctx, client.ObjectKeyFromObject(object), object)
	if err == nil && l.owns(ref, object) {
		err = kube.Destroy(ctx, api, object)
	}
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("cannot delete %s: %w", ref, err)
	}
	l.Untrack(ref)
	return nil
}

// owns gives a namespace's mark no weight, since whoever made it has rights in it.
func (l *LiveLedger) owns(ref record.Ref, object client.Object) bool {
	known := record.Ownership{UID: l.Find(ref).UID}
	if ref.Kind != Namespace {
		known.Source = l.Source
	}
	return known.Covers(object)
}

// Untrack takes an object off the list.
func (l *LiveLedger) Untrack(ref record.Ref) {
	l.Made = slices.DeleteFunc(slices.Clone(l.Made), func(made record.Made) bool { return made.Ref == ref })
}
