package account

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/engine/admission"
	"github.com/latchkey-dev/latchkey/internal/kube/platform"
	"github.com/latchkey-dev/latchkey/internal/report/reason"
)

// Guarded is the policy on the accounts' own namespace. It lets nobody do there
// what they may not do in the module's.
var Guarded = admission.Guarded{
	Kind: ServiceAccount, BuiltIn: true, If: platform.Platform.AccountsApart,
	Probe: func(on platform.Platform) (client.Object, error) {
		return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: on.AccountNamespace}}, nil
	},
}

// KeyUID is the key of the ConfigMap that remembers which namespace Latchkey made.
// That ConfigMap is in the module's namespace, and has the other's name.
const KeyUID = "uid"

// NamespaceMeta is the namespace at the name of the accounts' own. It is zero if there is none.
type NamespaceMeta struct {
	UID       types.UID
	CreatedAt time.Time
}

// NamespaceMetaOf reads a Namespace. It returns false for one that is being deleted.
func NamespaceMetaOf(namespace *corev1.Namespace) (NamespaceMeta, bool) {
	return NamespaceMeta{UID: namespace.UID, CreatedAt: namespace.CreationTimestamp.UTC()}, namespace.DeletionTimestamp == nil
}

// Trusted reports whether the namespace was made under the policy. Whoever made
// it earlier may have left rights in it, and can have copied any label or annotation.
func (s NamespaceMeta) Trusted(remembered types.UID, guardedSince time.Time) bool {
	return s.UID != "" && (s.UID == remembered || s.CreatedAt.After(guardedSince))
}

// EnsureNamespace makes the accounts' namespace if there is none. It remembers one
// that is trusted, because guardedSince moves on when the policy is made again.
func EnsureNamespace(ctx context.Context, api client.Client, on platform.Platform, guardedSince time.Time) error {
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: on.AccountNamespace}}
	err := api.Get(ctx, client.ObjectKeyFromObject(namespace), namespace)
	absent := apierrors.IsNotFound(err)
	if absent {
		namespace.Labels = on.OwnLabels()
		err = api.Create(ctx, namespace)
	}
	if seen, usable := NamespaceMetaOf(namespace); err != nil || !usable || (!absent && !seen.Trusted("", guardedSince)) {
		return err
	}
	memory := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: on.Namespace, Name: on.AccountNamespace}}
	_, err = controllerutil.CreateOrUpdate(ctx, api, memory, func() error {
		metav1.SetMetaDataLabel(&memory.ObjectMeta, v1alpha1.LabelManagedBy, v1alpha1.ManagedBy)
		memory.Data = map[string]string{KeyUID: string(namespace.UID)}
		return nil
	})
	return err
}

// Safety is what keeps accounts from being made. The zero value is nothing.
type Safety struct {
	// Hold keeps the accounts that are there, and Stop removes them.
	Hold, Stop *reason.Problem
}
