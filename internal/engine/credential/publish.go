package credential

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/engine/rotation"
	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/kube/naming"
	"github.com/latchkey-dev/latchkey/internal/kube/secret"
	"github.com/latchkey-dev/latchkey/internal/report/reason"
)

// ours reports whether the Secret at the requested name is Latchkey's to change.
func (c *credential) ours() bool {
	if c.published == nil {
		return false
	}
	known := record.Ownership{Source: c.req.Source}
	// The record's word counts where no tenant could have forged it, or for a Secret of a type that only Latchkey makes.
	ownType := strings.HasPrefix(string(c.published.Type), v1alpha1.GroupVersion.Group+"/")
	credible := c.Home(c.req.ID) == c.Namespace || (ownType && c.req.Format != nil && c.published.Type == c.req.Format.Type())
	if _, marked := record.ParseMark(c.published); credible && !marked {
		known.UID = c.rec.Published.UID
	}
	return known.Covers(c.published)
}

func (c *credential) output() rotation.Output {
	switch {
	case !c.ours() || c.published.DeletionTimestamp != nil:
		return rotation.Missing
	case c.rec.Published.UID != "" && c.published.UID != c.rec.Published.UID:
		return rotation.Replaced
	case fingerprint(c.published, c.rec.Published) != c.rec.Published.Fingerprint:
		return rotation.Altered
	default:
		return rotation.Intact
	}
}

func (c *credential) obstacle() *reason.Problem {
	if c.published == nil {
		return nil
	}
	conflict := func(what string) *reason.Problem {
		return reason.SecretConflict.Because("Secret %s %s", c.req.Secret, what)
	}
	switch holder := c.published.Annotations[v1alpha1.AnnotationSource]; {
	case !c.ours() && holder != "":
		return HeldBy(c.req.Secret, holder)
	case !c.ours():
		return conflict("exists and is not Latchkey's: delete it, or publish under another name")
	case c.published.DeletionTimestamp != nil:
		return conflict("is being deleted: remove its finalizers")
	case ptr.Deref(c.published.Immutable, false):
		return conflict("was made immutable, so it cannot be renewed: delete it")
	case c.changesType() && len(c.published.Finalizers) > 0:
		return conflict("has to be deleted and made again, because its format has another type: remove its finalizers")
	default:
		return nil
	}
}

// HeldBy is the problem of asking for a Secret that another source has.
func HeldBy(secret record.Place, holder string) *reason.Problem {
	return reason.SecretConflict.Because("Secret %s belongs to %s: publish under another name, or remove it there", secret, holder)
}

// publish writes the token's Secret in place, keeping other tools' metadata.
func (c *credential) publish(ctx context.Context, token secret.Value, times rotation.Times, why reason.Reason) error {
	data, err := c.req.Format.Render(ctx, token)
	if err != nil {
		return err
	}
	own := metav1.ObjectMeta{Labels: maps.Clone(c.req.Labels), Annotations: maps.Clone(c.req.Annotations)}
	c.req.Source.Mark(&own)
	own.Labels[v1alpha1.LabelCredential] = c.Label
	own.Annotations[v1alpha1.AnnotationSecret] = c.req.Secret.String()
	own.Annotations[v1alpha1.AnnotationIssuedAt] = stamp(times.IssuedAt)
	own.Annotations[v1alpha1.AnnotationRenewAt] = stamp(times.RenewAt)
	own.Annotations[v1alpha1.AnnotationExpiresAt] = stamp(times.ExpiresAt)
	own.Annotations[v1alpha1.AnnotationReason] = string(why)

	// A token is not wasted because another tool wrote to the Secret meanwhile.
	for attempt := 0; ; attempt++ {
		err := c.write(ctx, data, own)
		if !apierrors.IsConflict(err) || c.published == nil || attempt == 5 {
			return err
		}
		current, _ := kube.Find[corev1.Secret](ctx, c.API, c.req.Secret.Namespace, c.req.Secret.Name)
		if current == nil || current.UID != c.published.UID {
			return err
		}
		c.published = current
	}
}

func (c *credential) write(ctx context.Context, data map[string][]byte, own metav1.ObjectMeta) (err error) {
	next := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: c.req.Secret.Namespace, Name: c.req.Secret.Name},
		Type:       c.req.Format.Type(),
	}
	if c.published != nil {
		next = c.published.DeepCopy()
	}
	next.Data = data
	next.Labels = replace(next.Labels, c.rec.Published.Labels, own.Labels)
	// What kubectl apply last saw holds an earlier token.
	delete(next.Annotations, corev1.LastAppliedConfigAnnotation)
	next.Annotations = replace(next.Annotations, c.rec.Published.Annotations, own.Annotations)
	c.SetOwner(c.req.Source, &next.ObjectMeta)

	switch {
	case c.published == nil:
		err = c.API.Create(ctx, next)
	case c.changesType():
		err = c.recreate(ctx, next)
	default:
		err = c.API.Update(ctx, next)
	}
	if err != nil {
		return err
	}
	c.published = next
	c.rec.Published = record.Published{
		UID:             next.UID,
		ResourceVersion: next.ResourceVersion,
		Labels:          slices.Sorted(maps.Keys(own.Labels)),
		Annotations:     slices.Sorted(maps.Keys(own.Annotations)),
	}
	c.rec.Published.Fingerprint = fingerprint(next, c.rec.Published)
	return nil
}

func (c *credential) changesType() bool {
	return c.req.Format != nil && cmp.Or(c.published.Type, corev1.SecretTypeOpaque) != c.req.Format.Type()
}

// recreate puts a Secret of the format's type in the place of the published one, since no update can change a type.
func (c *credential) recreate(ctx context.Context, next *corev1.Secret) error {
	next.Type = c.req.Format.Type()
	next.ObjectMeta = metav1.ObjectMeta{
		Namespace: next.Namespace, Name: next.Name, Labels: next.Labels, Annotations: next.Annotations, OwnerReferences: next.OwnerReferences,
	}
	// The valid Secret stays if its successor would be refused. Admission comes before the check of the name.
	if err := c.API.Create(ctx, next.DeepCopy(), client.DryRunAll); client.IgnoreAlreadyExists(err) != nil {
		return err
	}
	unchanged := client.Preconditions{UID: &c.published.UID, ResourceVersion: &c.published.ResourceVersion}
	if err := c.API.Delete(ctx, c.published, unchanged); client.IgnoreNotFound(err) != nil {
		return err
	}
	c.published = nil
	return c.API.Create(ctx, next)
}

func (c *credential) unpublish(ctx context.Context) error {
	if c.rec.State.Live || !c.ours() || c.published.DeletionTimestamp != nil {
		return nil
	}
	if err := kube.Delete(ctx, c.API, c.published); err != nil {
		return fmt.Errorf("cannot delete Secret %s, whose token is dead: %w", c.req.Secret, err)
	}
	return nil
}

func replace(current map[string]string, previousKeys []string, own map[string]string) map[string]string {
	next := make(map[string]string, len(current)+len(own))
	maps.Copy(next, current)
	for _, key := range previousKeys {
		delete(next, key)
	}
	maps.Copy(next, own)
	return next
}

func fingerprint(s *corev1.Secret, own record.Published) string {
	parts := []string{strconv.Itoa(len(s.Data))}
	for _, key := range slices.Sorted(maps.Keys(s.Data)) {
		parts = append(parts, key, string(s.Data[key]))
	}
	for _, key := range own.Labels {
		parts = append(parts, s.Labels[key])
	}
	for _, key := range own.Annotations {
		parts = append(parts, s.Annotations[key])
	}
	return naming.Digest(parts...)
}
