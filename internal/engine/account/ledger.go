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

// Book is one source's ledger, read live, for the length of one job.
type Book struct {
	record.Ledger
	home      client.Client
	namespace string
	stored    *corev1.Secret
}

// Open reads a source's ledger from the module's namespace, or starts an empty one.
func Open(ctx context.Context, home client.Client, namespace string, capability v1alpha1.Capability, source record.Source) (*Book, error) {
	stored, err := kube.Find[corev1.Secret](ctx, home, namespace, record.LedgerName(capability, source))
	if err := cmp.Or(err, record.CheckType(stored)); err != nil {
		return nil, err
	}
	book := &Book{Ledger: record.Ledger{Capability: capability, Source: source}, home: home, namespace: namespace, stored: stored}
	// With no UID, an account that is left from before is replaced.
	book.Source.UID = ""
	if stored == nil {
		return book, nil
	}
	if ledger, readable := record.DecodeLedger(stored); readable {
		book.Ledger = ledger
	}
	return book, nil
}

// Save stores the ledger if it has changed.
func (b *Book) Save(ctx context.Context) (err error) {
	b.stored, err = kube.Save(ctx, b.home, b.namespace, b.stored, b.Encode)
	return err
}

// Close deletes the ledger.
func (b *Book) Close(ctx context.Context) error {
	if b.stored == nil {
		return nil
	}
	return kube.Destroy(ctx, b.home, b.stored)
}

// Dissolve deletes all that the ledger lists in this cluster, and then the ledger.
func (b *Book) Dissolve(ctx context.Context) error {
	if err := b.Remove(ctx, b.home, Everything); err != nil {
		return err
	}
	return b.Close(ctx)
}

// Make creates or repairs objects in a cluster. One that fails does not stop the rest.
func (b *Book) Make(ctx context.Context, api client.Client, objects []Object) error {
	before := b.Ledger
	for _, object := range objects {
		b.List(cmp.Or(b.Find(object.Ref), record.Made{Ref: object.Ref}))
	}
	if err := b.Save(ctx); err != nil {
		return err
	}
	var errs []error
	for _, object := range objects {
		made, err := b.make(ctx, api, object, before.Find(object.Ref))
		if err != nil {
			errs = append(errs, fmt.Errorf("cannot make %s: %w", object.Ref, err))
		}
		if made.Kind == "" {
			// Whoever is to remove it later may have no right to look for it.
			b.Forget(object.Ref)
		} else {
			b.List(made)
		}
	}
	return errors.Join(errs...)
}

// List notes what is known of an object.
func (b *Book) List(made record.Made) {
	b.Made = slices.Clone(b.Made)
	if i := slices.IndexFunc(b.Made, func(m record.Made) bool { return m.Ref == made.Ref }); i < 0 {
		b.Made = append(b.Made, made)
	} else {
		b.Made[i] = made
	}
}

// make returns what is known of the object afterwards, which is nothing if it is certainly not there.
func (b *Book) make(ctx context.Context, api client.Client, want Object, known record.Made) (record.Made, error) {
	object, meta := Blank(want.Ref)
	if err := api.Get(ctx, client.ObjectKeyFromObject(object), object); client.IgnoreNotFound(err) != nil {
		return known, err
	}
	if meta.UID != "" && !b.owns(known, object) {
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
	b.Source.Mark(meta)
	metav1.SetMetaDataLabel(meta, v1alpha1.LabelAccount, string(b.Capability))
	if owner := b.Find(want.Owner); owner.UID != "" {
		meta.OwnerReferences = []metav1.OwnerReference{ownerReference(owner)}
	} else if b.Source.UID != "" {
		record.ID{Capability: b.Capability, Source: b.Source}.Own(meta)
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

// owns trusts the ledger's word as well as the mark, which an edit may have dropped.
// A namespace's mark counts for nothing, since whoever made it has rights in it.
func (b *Book) owns(known record.Made, object client.Object) bool {
	_, isNamespace := object.(*corev1.Namespace)
	return object.GetUID() == known.UID || (b.Source.Marked(object) && !isNamespace)
}

// Match picks among the objects that a ledger lists.
type Match func(record.Ref) bool

// Everything matches every object.
func Everything(record.Ref) bool { return true }

// Nothing matches no object.
func Nothing(record.Ref) bool { return false }

// Remove deletes the listed objects that match, newest first.
func (b *Book) Remove(ctx context.Context, api client.Client, matches Match) error {
	var errs []error
	for _, made := range slices.Backward(slices.Clone(b.Made)) {
		if !matches(made.Ref) {
			continue
		}
		if err := b.Delete(ctx, api, made.Ref); err != nil {
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}

// Delete deletes an object if it is this source's, whether or not it is listed.
func (b *Book) Delete(ctx context.Context, api client.Client, ref record.Ref) error {
	object, _ := Blank(ref)
	err := api.Get(ctx, client.ObjectKeyFromObject(object), object)
	if err == nil && b.owns(b.Find(ref), object) {
		err = kube.Destroy(ctx, api, object)
	}
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("cannot delete %s: %w", ref, err)
	}
	b.Forget(ref)
	return nil
}

// Forget takes an object off the list.
func (b *Book) Forget(ref record.Ref) {
	b.Made = slices.DeleteFunc(slices.Clone(b.Made), func(made record.Made) bool { return made.Ref == ref })
}
