package record

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
)

// Location says where a capability's records live.
type Location int

// The locations.
const (
	// InModule is the module's namespace, where only an admin can write.
	InModule Location = iota + 1
	// BesideSecret is the published Secret's namespace, for a token that has to be bound to a record
	// beside a tenant's account. A tenant can forge a record there, so it reaches nothing else.
	BesideSecret
	// ForRemote is InModule for tokens of another cluster. Cleaning that takes the records and
	// the Secrets, so they have no owner. Each source has a server of its own, and is a tenant.
	ForRemote
)

// Store is where one capability keeps its records on one host.
type Store struct {
	Capability v1alpha1.Capability
	Location   Location
	// Namespace is the module's.
	Namespace string
	// Label is the value of LabelCredential on the published Secrets.
	Label string
	// SourceKind and SecretOf say which records a tenant's own source could have. Only BesideSecret needs them.
	// SecretOf is nil for a source that names its Secrets itself.
	SourceKind string
	SecretOf   func(source Source, moduleNamespace string) Place
}

// Home is the only namespace in which a credential's record is believed.
func (s Store) Home(id ID) string {
	if s.Location == BesideSecret {
		return id.Secret.Namespace
	}
	return s.Namespace
}

// RecordPlace is where a credential's record is.
func (s Store) RecordPlace(id ID) Place { return Place{Namespace: s.Home(id), Name: id.RecordName()} }

// Tenant is whose turn the work on a credential takes.
func (s Store) Tenant(id ID) string {
	if s.Location == ForRemote {
		return id.Source.String()
	}
	return id.Source.Namespace
}

// SetOwner is Source.Own, for a capability whose objects may go with their source.
func (s Store) SetOwner(source Source, object *metav1.ObjectMeta) {
	if s.Location != ForRemote {
		source.Own(object)
	}
}

// Believed reads the record in a Secret of this type, and decides for the hooks and the plugin whether
// it is one of this store's. A copy, a forgery and one that is damaged are not, and cause nothing.
func (s Store) Believed(object metav1.Object, secretType corev1.SecretType) (Stored, bool) {
	return Stores(func(v1alpha1.Capability) Store { return s }).Believed(object, secretType)
}

// Stores gives the store of any capability.
type Stores func(v1alpha1.Capability) Store

// Believed is Store.Believed, by the store of the capability that the record names.
func (stores Stores) Believed(object metav1.Object, secretType corev1.SecretType) (Stored, bool) {
	var r Record
	if secretType != Type || !decode(object, &r) || r.Format != formatVersion {
		return Stored{}, false
	}
	s := stores(r.Capability)
	if r.Capability != s.Capability || s.RecordPlace(r.ID) != PlaceOf(object) {
		return Stored{}, false
	}
	if s.Location == BesideSecret && (!s.plausible(r.ID) || len(object.GetAnnotations()[AnnotationState]) > MaxTenantState) {
		return Stored{}, false
	}
	return Stored{Record: r, UID: object.GetUID(), CreatedAt: object.GetCreationTimestamp().UTC(), Deleting: object.GetDeletionTimestamp() != nil}, true
}

// plausible reports whether the ID is just what some source would have, and so leads to no Secret that the source could not ask for.
func (s Store) plausible(id ID) bool {
	named := id.Source.Kind == s.SourceKind && len(validation.IsDNS1123Subdomain(id.Source.Name)) == 0
	if s.SecretOf == nil {
		return named && id.Secret.Namespace == id.Source.Namespace && len(validation.IsDNS1123Subdomain(id.Secret.Name)) == 0
	}
	return named && id.Secret == s.SecretOf(id.Source, s.Namespace)
}
