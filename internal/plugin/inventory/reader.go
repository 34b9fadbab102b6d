package inventory

import (
	"cmp"
	"context"
	"errors"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/capability/access"
	"github.com/latchkey-dev/latchkey/internal/engine/credential"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/kube/platform"
)

// Reader reads one cluster.
type Reader struct {
	API kube.API
	// Home is the module's namespace.
	Home string
	// Namespace is the user's.
	Namespace string
}

// FindHome reads the module's namespace from its admission policy. For a user
// who may not read that, it is whichever usual one they may read this Secret in.
func FindHome(ctx context.Context, api client.Reader, secret string) (string, error) {
	policy, err := kube.Find[admissionv1.ValidatingAdmissionPolicy](ctx, api, "", access.Guarded.Name())
	switch {
	case policy != nil:
		return policy.Annotations["latchkey.dev/namespace"], nil
	case err == nil:
		return "", errors.New("this cluster has no admission policy of Latchkey's, so Latchkey is not installed in it")
	case !apierrors.IsForbidden(err):
		return "", err
	}
	if _, err := kube.Find[corev1.Secret](ctx, api, "latchkey", secret); err != nil {
		if _, err := kube.Find[corev1.Secret](ctx, api, platform.Deckhouse.Namespace, secret); err == nil {
			return platform.Deckhouse.Namespace, nil
		}
	}
	return "latchkey", nil
}

// Records lists the records in a namespace, or in all, that Latchkey would believe.
func (r Reader) Records(ctx context.Context, namespace string) (map[record.Place]*credential.Anchor, error) {
	secrets, err := kube.ListMetadata(ctx, r.API, kube.Secret, client.InNamespace(namespace),
		client.HasLabels{v1alpha1.LabelRecord}, client.MatchingFields(record.OfType))
	anchors := map[record.Place]*credential.Anchor{}
	for _, stored := range secrets {
		if rec, believed := record.Believed(&stored, record.Type, r.Home); believed {
			anchors[record.PlaceOf(&stored)] = &credential.Anchor{Record: rec, UID: stored.UID}
		}
	}
	return anchors, err
}

// published lists the Secrets that are labelled as credentials, copies included.
func (r Reader) published(ctx context.Context, namespace string) ([]metav1.PartialObjectMetadata, error) {
	return kube.ListMetadata(ctx, r.API, kube.Secret, client.InNamespace(namespace), client.HasLabels{v1alpha1.LabelCredential})
}

// Ledgers lists the ledgers.
func (r Reader) Ledgers(ctx context.Context) ([]record.Ledger, error) {
	secrets, err := kube.ListMetadata(ctx, r.API, kube.Secret, client.InNamespace(r.Home),
		client.HasLabels{v1alpha1.LabelAccount}, client.MatchingFields(record.OfType))
	var ledgers []record.Ledger
	for _, stored := range secrets {
		if ledger, isLedger := record.SightLedger(&stored); isLedger {
			ledgers = append(ledgers, ledger)
		}
	}
	return ledgers, err
}

// Events lists Latchkey's Events that match these fields, oldest first.
func (r Reader) Events(ctx context.Context, namespace string, fields client.MatchingFields) ([]corev1.Event, error) {
	var list corev1.EventList
	err := r.API.List(ctx, &list, client.InNamespace(namespace), client.MatchingLabels{v1alpha1.LabelManagedBy: v1alpha1.ManagedBy}, fields)
	// Times have only seconds, and versions keep the order within one.
	slices.SortFunc(list.Items, func(a, b corev1.Event) int {
		return cmp.Or(cmp.Compare(len(a.ResourceVersion), len(b.ResourceVersion)), cmp.Compare(a.ResourceVersion, b.ResourceVersion))
	})
	return list.Items, err
}
