// Package inventory finds out what Latchkey has issued, from outside and with a
// user's own rights. It changes nothing, and knows capabilities only by their descriptors.
package inventory

import (
	"context"
	"errors"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/capability"
	"github.com/latchkey-dev/latchkey/internal/engine/admission"
	"github.com/latchkey-dev/latchkey/internal/engine/credential"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/kube/platform"
	"github.com/latchkey-dev/latchkey/internal/settings"
)

// Reader reads one cluster.
type Reader struct {
	capability.Cluster
	Capabilities capability.List
	// Namespace is the user's.
	Namespace string
}

// Stores says where each capability's records are.
func (r Reader) Stores() record.Stores { return r.Capabilities.Stores(r.Home) }

// Rules are what the settings are checked against in this cluster.
func (r Reader) Rules() settings.Rules { return r.Capabilities.Rules(platform.Of(r.Home)) }

// FindHome reads the module's namespace from an admission policy. For a user who may not
// read that, it is whichever usual one they may read the Secret of a source with this name in.
func (r Reader) FindHome(ctx context.Context, sourceName string) (string, error) {
	guards := slices.DeleteFunc(r.Capabilities.Guards(), func(guard admission.Guarded) bool { return guard.BuiltIn })
	policy, err := kube.Find[admissionv1.ValidatingAdmissionPolicy](ctx, r.API, "", guards[0].Name())
	switch {
	case policy != nil:
		return policy.Annotations["latchkey.dev/namespace"], nil
	case err == nil:
		return "", errors.New("this cluster has no admission policy of Latchkey's, so Latchkey is not installed in it")
	case !apierrors.IsForbidden(err):
		return "", err
	}
	const usual = "latchkey"
	for _, home := range []string{usual, platform.Deckhouse.Namespace} {
		for _, d := range r.Capabilities.WithTokens() {
			if d.Secret == nil || d.Kind.Namespaced {
				continue
			}
			secret := d.Secret(record.Source{Kind: d.Kind.Kind, Name: sourceName}, home)
			if _, err := kube.Find[corev1.Secret](ctx, r.API, secret.Namespace, secret.Name); err == nil {
				return home, nil
			}
		}
	}
	return usual, nil
}

// Records lists the records in a namespace, or in all, that Latchkey would believe.
func (r Reader) Records(ctx context.Context, namespace string) (map[record.Place]*record.Stored, error) {
	return credential.ListRecords(ctx, r.API, r.Stores(), namespace)
}

// published lists the Secrets that are labelled as credentials, copies included.
func (r Reader) published(ctx context.Context, namespace string) ([]metav1.PartialObjectMetadata, error) {
	return kube.ListMetadata(ctx, r.API, kube.Secret, client.InNamespace(namespace), client.HasLabels{v1alpha1.LabelCredential})
}
