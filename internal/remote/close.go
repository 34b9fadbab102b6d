package remote

import (
	"context"
	"errors"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/account"
	"github.com/latchkey-dev/latchkey/internal/credential"
	"github.com/latchkey-dev/latchkey/internal/reason"
	"github.com/latchkey-dev/latchkey/internal/record"
)

// patience is how many failures in a row it takes to leave a target uncleaned.
const patience = 3

// Clean removes all that a Deleted source has in its target, at once and without ever giving up on it.
func (t *Target) Clean(ctx context.Context, book *account.Book) error {
	if book.Target.Closed || len(book.Made) == 0 {
		return nil
	}
	given, err := t.readGiven(ctx)
	if err != nil {
		return err
	}
	var problem *reason.Problem
	if t.link, problem = t.connect(ctx, &book.Target, given); problem != nil {
		return problem
	}
	return t.link.explain(t.removeAll(ctx, book))
}

// close cleans the target, or gives up on that once no token can be used there.
func (t *Target) close(ctx context.Context, book *account.Book, problem *reason.Problem) *reason.Problem {
	if t.link != nil {
		problem = explain(t.link.login, t.removeAll(ctx, book))
	}
	// With only its own objects left, the renewer may have removed itself just before a crash.
	removedItself := problem != nil && problem.Reason == reason.Unauthorized && book.Applied == t.plan().Digest()
	if problem == nil || removedItself {
		book.Target.Closed = true
		return nil
	}
	unexpired := func(anchor credential.Anchor) bool { return t.Now.Before(anchor.State.LiveUntil) }
	if !t.Abandoned && (book.Failure.Count < patience || slices.ContainsFunc(t.Anchors, unexpired)) {
		return problem.Reason.Because("%s. The deletion waits for the target, or until every token has expired: to end it now, set the annotation %s=true",
			problem.Message, v1alpha1.AnnotationAbandon)
	}
	var left []string
	for _, made := range book.Made {
		if !infrastructure(made.Ref) {
			left = append(left, made.String())
		}
	}
	book.Target.Closed = true
	return reason.TargetAbandoned.Because("left in the target: %s. Delete that namespace there, which owns all the rest and ends every token",
		strings.Join(append(left, t.namespace().String()), ", "))
}

func (t *Target) removeAll(ctx context.Context, book *account.Book) error {
	if err := book.Remove(ctx, t.link, func(ref record.Ref) bool { return !infrastructure(ref) }); err != nil {
		return err
	}
	book.Applied = t.plan().Digest()
	if err := book.Save(ctx); err != nil {
		return err
	}
	if !t.link.byRenewer {
		return book.Remove(ctx, t.link, account.Everything)
	}
	if err := errors.Join(t.dropKeepers(ctx, book, t.baseKeepers()), book.Delete(ctx, t.link, t.namespace().Ref)); err != nil {
		return err
	}
	// The namespace would take the renewer with it, but only after some seconds.
	_ = book.Remove(ctx, t.link, func(ref record.Ref) bool { return ref.Kind == account.ServiceAccount })
	return nil
}

// forget deletes a closed ledger, once the credentials that need it are gone.
func (t *Target) forget(ctx context.Context) error {
	needsLedger := func(anchor credential.Anchor) bool { return t.Deleted || anchor.Secret == t.renewerID().Secret }
	if slices.ContainsFunc(t.Anchors, needsLedger) {
		return nil
	}
	book, err := t.openBook(ctx)
	if err != nil || !book.Target.Closed {
		return err
	}
	return book.Close(ctx)
}

// Finished reports whether nothing is left of a deleted source. It reads the
// ledger live, because a snapshot may lack one that was just written.
func (t *Target) Finished(ctx context.Context) (bool, error) {
	if !t.Deleted || len(t.Anchors) > 0 || t.Ledger.Target.Spec != nil {
		return false, nil
	}
	book, err := t.openBook(ctx)
	return err == nil && book.Target.Spec == nil, err
}

// SetFinalizer patches only metadata, which keeps the spec as it was admitted.
func SetFinalizer(ctx context.Context, api client.Client, source record.Source, edit func(client.Object, string) bool) error {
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
