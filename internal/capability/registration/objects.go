package broker

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/kube/secret"
	"github.com/latchkey-dev/latchkey/internal/report/condition"
	"github.com/latchkey-dev/latchkey/internal/report/reason"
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

func (v *vault) label(object *metav1.ObjectMeta, name string) {
	v.source.Mark(object)
	metav1.SetMetaDataLabel(object, v1alpha1.LabelNameHash, name)
	metav1.SetMetaDataLabel(object, v1alpha1.LabelContentHash, v.entries[name].ContentHash(v.salt))
}

// write makes or repairs a part's Secret. It returns no reference for an empty part.
func (b Broker) write(ctx context.Context, v *vault, name string, p part) (*corev1.SecretReference, error) {
	if p.value.Reveal() == "" {
		return nil, nil
	}
	stored, err := kube.Find[corev1.Secret](ctx, b.API, b.Namespace, p.name(name))
	if err != nil {
		return nil, err
	}
	// Nobody can guess the name, so a Secret that has it began as Latchkey's, whatever an edit did to its mark.
	_, err = kube.Save(ctx, b.API, b.Namespace, stored, func(next *corev1.Secret) error {
		next.Name, next.Data = p.name(name), map[string][]byte{p.key: []byte(p.value.Reveal())}
		v.label(&next.ObjectMeta, name)
		next.Labels[v1alpha1.LabelRole] = p.role
		return nil
	})
	return &corev1.SecretReference{Namespace: b.Namespace, Name: p.name(name)}, err
}

func (b Broker) erase(ctx context.Context, v *vault, name string, p part) error {
	stored, err := kube.Find[corev1.Secret](ctx, b.API, b.Namespace, p.name(name))
	if stored == nil || !v.source.Marked(stored) {
		return err
	}
	return kube.Delete(ctx, b.API, stored)
}

// keep makes the Secrets and then the Registration, and reports whether that
// exists and is not being deleted. All that the consumer added is kept.
func (b Broker) keep(ctx context.Context, v *vault, name string) (bool, error) {
	entry := v.entries[name]
	code, certificate := parts(entry)
	codeRef, codeErr := b.write(ctx, v, name, code)
	certificateRef, certificateErr := b.write(ctx, v, name, certificate)
	unwritten := errors.Join(codeErr, certificateErr)

	registration := &v1alpha1.Registration{ObjectMeta: metav1.ObjectMeta{Name: RegistrationName(name)}}
	_, err := controllerutil.CreateOrUpdate(ctx, b.API, registration, func() error {
		v.label(&registration.ObjectMeta, name)
		registration.Spec = v1alpha1.RegistrationSpec{Mode: entry.Mode, OfflineRegistrationCertificateSecretRef: certificateRef}
		if codeRef != nil {
			registration.Spec.RegistrationRequest = &v1alpha1.RegistrationRequest{RegistrationCodeSecretRef: codeRef, RegistrationAPIURL: entry.URL}
		}
		return unwritten
	})
	if registration.UID != "" && !kube.Stale(err) {
		err = errors.Join(err, b.report(ctx, registration, reason.SecretsNotWritten.Wrap(v.scrub(err))))
	}
	if err == nil && certificateRef == nil {
		err = b.erase(ctx, v, name, certificate)
	}
	return err == nil && registration.DeletionTimestamp == nil, err
}

func (b Broker) report(ctx context.Context, registration *v1alpha1.Registration, problem *reason.Problem) error {
	conditions := condition.From(registration.Status.Conditions, registration.Generation, b.Events.Now)
	ready := meta.FindStatusCondition(conditions.Conditions, v1alpha1.ConditionReady)
	switch {
	case ready != nil && ready.Reason != string(reason.SecretsInPlace) && ready.Reason != string(reason.SecretsNotWritten):
		// The consumer has taken Ready over.
	case problem != nil:
		conditions.Put(v1alpha1.ConditionReady, metav1.ConditionFalse, problem)
	default:
		conditions.Put(v1alpha1.ConditionReady, metav1.ConditionTrue, reason.SecretsInPlace.Because("the Secrets that the spec names are in place"))
	}
	status := v1alpha1.RegistrationStatus{ObservedGeneration: registration.Generation, Conditions: conditions.Conditions}
	if equality.Semantic.DeepEqual(status, registration.Status) {
		return nil
	}
	registration.Status = status
	return b.API.Status().Update(ctx, registration)
}

// retire deletes a Registration once it has been replaced, and its Secrets only
// once it is really gone, so that the consumer can still deregister.
func (b Broker) retire(ctx context.Context, v *vault, name string, replaced bool) error {
	code, certificate := parts(v.entries[name])
	registration, err := kube.Find[v1alpha1.Registration](ctx, b.API, "", RegistrationName(name))
	if err != nil {
		return err
	}
	if registration == nil {
		if err := errors.Join(b.erase(ctx, v, name, code), b.erase(ctx, v, name, certificate)); err != nil {
			return err
		}
		delete(v.entries, name)
		return nil
	}
	_, codeErr := b.write(ctx, v, name, code)
	_, certificateErr := b.write(ctx, v, name, certificate)
	if err := errors.Join(codeErr, certificateErr); err != nil || !replaced || registration.DeletionTimestamp != nil {
		return err
	}
	return kube.Delete(ctx, b.API, registration)
}
