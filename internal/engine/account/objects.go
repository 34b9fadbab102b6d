// Package account makes and repairs a source's ServiceAccount and RBAC, in this
// cluster or another, and keeps their ledger. It imports the client, and no SDK.
package account

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/latchkey-dev/latchkey/internal/engine/record"
)

// The kinds of Object.
const (
	Namespace          = "Namespace"
	ServiceAccount     = "ServiceAccount"
	Role               = "Role"
	ClusterRole        = "ClusterRole"
	RoleBinding        = "RoleBinding"
	ClusterRoleBinding = "ClusterRoleBinding"
	// Anchor is an empty Secret that tokens are bound to.
	Anchor    = "Secret"
	ConfigMap = "ConfigMap"
)

// AnchorType is the Secret type of every anchor.
const AnchorType corev1.SecretType = "latchkey.dev/anchor"

// ID is one ServiceAccount, and not a later one of the same name.
type ID struct {
	record.Place
	UID types.UID
}

// User is the name that an account logs in with.
func User(account record.Place) string {
	return "system:serviceaccount:" + account.Namespace + ":" + account.Name
}

// Object is one thing that a source needs.
type Object struct {
	record.Ref
	// Rules are a role's.
	Rules []rbacv1.PolicyRule `json:",omitempty"`
	// Binds and Accounts are a binding's.
	Binds    record.Ref     `json:",omitzero"`
	Accounts []record.Place `json:",omitempty"`
	// Owner, if set, is an object earlier in the plan that this one goes with.
	Owner record.Ref `json:",omitzero"`
	// Data is a ConfigMap's.
	Data map[string]string `json:",omitempty"`
	// Complete, if set, gives the whole object once those before it are made, and the ledger has their UIDs.
	Complete func(record.Ledger) Object `json:"-"`
}

// NewAccount is a ServiceAccount.
func NewAccount(place record.Place) Object {
	return Object{Ref: record.Ref{Kind: ServiceAccount, Place: place}}
}

// NewRole is a Role, or a ClusterRole if the place has no namespace.
func NewRole(place record.Place, rules ...rbacv1.PolicyRule) Object {
	if place.Namespace == "" {
		return Object{Ref: record.Ref{Kind: ClusterRole, Place: place}, Rules: rules}
	}
	return Object{Ref: record.Ref{Kind: Role, Place: place}, Rules: rules}
}

// NewBinding is a RoleBinding, or a ClusterRoleBinding if the place has no namespace.
func NewBinding(place record.Place, role record.Ref, accounts ...record.Place) Object {
	if place.Namespace == "" {
		return Object{Ref: record.Ref{Kind: ClusterRoleBinding, Place: place}, Binds: role, Accounts: accounts}
	}
	return Object{Ref: record.Ref{Kind: RoleBinding, Place: place}, Binds: role, Accounts: accounts}
}

// Blank is an empty object of the reference's kind, with its name.
func Blank(ref record.Ref) (client.Object, *metav1.ObjectMeta) {
	var object interface {
		client.Object
		metav1.ObjectMetaAccessor
	}
	switch ref.Kind {
	case Namespace:
		object = &corev1.Namespace{}
	case Role:
		object = &rbacv1.Role{}
	case ClusterRole:
		object = &rbacv1.ClusterRole{}
	case RoleBinding:
		object = &rbacv1.RoleBinding{}
	case ClusterRoleBinding:
		object = &rbacv1.ClusterRoleBinding{}
	case ServiceAccount:
		object = &corev1.ServiceAccount{}
	case Anchor:
		object = &corev1.Secret{}
	case ConfigMap:
		object = &corev1.ConfigMap{}
	default:
		// A newer release may have listed it. Every request for it fails, and names the kind.
		object = &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "unknown", Kind: ref.Kind}}
	}
	object.SetNamespace(ref.Namespace)
	object.SetName(ref.Name)
	return object, object.GetObjectMeta().(*metav1.ObjectMeta)
}

// Exists reads an object live.
func Exists(ctx context.Context, api client.Reader, ref record.Ref) (bool, error) {
	object, _ := Blank(ref)
	err := api.Get(ctx, client.ObjectKeyFromObject(object), object)
	if client.IgnoreNotFound(err) != nil {
		return false, fmt.Errorf("cannot read %s: %w", ref, err)
	}
	return err == nil, nil
}

// fill sets what is Latchkey's in an object. It returns false if that takes
// a new object, because neither a binding's role nor a Secret's type can change.
func (o Object) fill(object client.Object) bool {
	role := rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: o.Binds.Kind, Name: o.Binds.Name}
	subjects := make([]rbacv1.Subject, len(o.Accounts))
	for i, account := range o.Accounts {
		subjects[i] = rbacv1.Subject{Kind: ServiceAccount, Namespace: account.Namespace, Name: account.Name}
	}
	previous := role
	switch typed := object.(type) {
	case *corev1.Secret:
		same := typed.Type == AnchorType || typed.UID == ""
		typed.Type = AnchorType
		return same
	case *corev1.ConfigMap:
		typed.Data = o.Data
	case *rbacv1.Role:
		typed.Rules = o.Rules
	case *rbacv1.ClusterRole:
		typed.Rules = o.Rules
	case *rbacv1.RoleBinding:
		previous, typed.RoleRef, typed.Subjects = typed.RoleRef, role, subjects
	case *rbacv1.ClusterRoleBinding:
		previous, typed.RoleRef, typed.Subjects = typed.RoleRef, role, subjects
	}
	return previous == role || object.GetUID() == ""
}
