package registration

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/kube/secret"
	"github.com/latchkey-dev/latchkey/internal/report/condition"
	"github.com/latchkey-dev/latchkey/internal/report/reason"
	"github.com/latchkey-dev/latchkey/internal/report/status"
)

// part is one of the Secrets that a Registration names.
type part struct {
	role, key string
	value     secret.Value
}

func parts(entry Entry) (code, certificate part) {
	return part{"registration-code", v1alpha1.KeyRegCode, entry.Code}, part{"offline-certificate", v1alpha1.KeyCertificate, entry.Certificate}
}

func (p part) name(nameHash string) string { return p.role + "-" + nameHash }

func (salt *saltSecret) label(object *metav1.ObjectMeta, name string) {
	salt.source.Mark(object)
	metav1.SetMetaDataLabel(object, v1alpha1.LabelNameHash, name)
	metav1.SetMetaDataLabel(object, v1alpha1.LabelContentHash, salt.entries[name].ContentHash(salt.value))
}

// write makes or repairs a part's Secret. It returns no reference for an empty part.
func (r reconciler) write(ctx context.Context, salt *saltSecret, name string, p part) (*corev1.SecretReference, error) {
	if p.value.Reveal() == "" {
		return nil, nil
	}
	stored, err := kube.Find[corev1.Secret](ctx, r.API, r.Namespace, p.name(name))
	if err != nil {
		return nil, err
	}
	// Nobody can guess the name, so a Secret that has it began as Latchkey's, whatever an edit did to its mark.
	_, err = kube.Save(ctx, r.API, r.Namespace, stored, func(next *corev1.Secret) error {
		next.Name, next.Data = p.name(name), map[string][]byte{p.key: []byte(p.value.Reveal())}
		salt.label(&next.ObjectMeta, name)
		next.Labels[v1alpha1.LabelRole] = p.role
		return nil
	})
	return &corev1.SecretReference{Namespace: r.Namespace, Name: p.name(name)}, err
}

func (r reconciler) erase(ctx context.Context, salt *saltSecret, name string, p part) error {
	stored, err := kube.Find[corev1.Secret](ctx, r.API, r.Namespace, p.name(name))
	if stored == nil || !salt.source.Owns(stored) {
		return err
	}
	return kube.Delete(ctx, r.API, stored)
}

// keep makes the Secrets and then the Registration, and reports whether that
// exists and is not being deleted. All that the consumer added is kept.
func (r reconciler) keep(ctx context.Context, salt *saltSecret, name string) (bool, error) {
	entry := salt.entries[name]
	code, certificate := parts(entry)
	codeRef, codeErr := r.write(ctx, salt, name, code)
	certificateRef, certificateErr := r.write(ctx, salt, name, certificate)
	unwritten := errors.Join(codeErr, certificateErr)

	registration := &v1alpha1.Registration{ObjectMeta: metav1.ObjectMeta{Name: objectName(name)}}
	_, err := controllerutil.CreateOrUpdate(ctx, r.API, registration, func() error {
		salt.label(&registration.ObjectMeta, name)
		registration.Spec = v1alpha1.RegistrationSpec{Mode: entry.Mode, OfflineRegistrationCertificateSecretRef: certificateRef}
		if codeRef != nil {
			registration.Spec.RegistrationRequest = &v1alpha1.RegistrationRequest{RegistrationCodeSecretRef: codeRef, RegistrationAPIURL: entry.URL}
		}
		return unwritten
	})
	if registration.UID != "" && !kube.Stale(err) {
		err = errors.Join(err, r.report(ctx, registration, reason.SecretsNotWritten.Wrap(salt.scrub(err))))
	}
	if err == nil && certificateRef == nil {
		err = r.erase(ctx, salt, name, certificate)
	}
	return err == nil && registration.DeletionTimestamp == nil, err
}

func (r reconciler) report(ctx context.Context, registration *v1alpha1.Registration, problem *reason.Problem) error {
	conditions := condition.From(registration.Status.Conditions, registration.Generation, r.Events.Now)
	ready := meta.FindStatusCondition(conditions.Conditions, v1alpha1.ConditionReady)
	switch {
	case ready != nil && ready.Reason != string(reason.SecretsInPlace) && ready.Reason != string(reason.SecretsNotWritten):
		// The consumer has taken Ready over.
	case problem != nil:
		conditions.Put(v1alpha1.ConditionReady, metav1.ConditionFalse, problem.Note())
	default:
		conditions.Put(v1alpha1.ConditionReady, metav1.ConditionTrue, reason.SecretsInPlace.Note("the Secrets that the spec names are in place"))
	}
	next := v1alpha1.RegistrationStatus{ObservedGeneration: registration.Generation, Conditions: conditions.Conditions}
	// The version keeps this from undoing what the consumer has just written.
	unchanged := corev1.ObjectReference{
		APIVersion: v1alpha1.GroupVersion.String(), Kind: Kind.Kind, Name: registration.Name, ResourceVersion: registration.ResourceVersion,
	}
	return status.Write(ctx, status.Through(r.API), unchanged, registration.Status, next)
}

// retire deletes a Registration once it has been replaced, and its Secrets only
// once it is really gone, so that the consumer can still deregister.
func (r reconciler) retire(ctx context.Context, salt *saltSecret, name string, replaced bool) error {
	code, certificate := parts(salt.entries[name])
	registration, err := kube.Find[v1alpha1.Registration](ctx, r.API, "", objectName(name))
	if err != nil {
		return err
	}
	if registration == nil {
		if err := errors.Join(r.erase(ctx, salt, name, code), r.erase(ctx, salt, name, certificate)); err != nil {
			return err
		}
		delete(salt.entries, name)
		return nil
	}
	_, codeErr := r.write(ctx, salt, name, code)
	_, certificateErr := r.write(ctx, salt, name, certificate)
	if err := errors.Join(codeErr, certificateErr); err != nil || !replaced || registration.DeletionTimestamp != nil {
		return err
	}
	return kube.Delete(ctx, r.API, registration)
}
