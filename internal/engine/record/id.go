package record

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/kube/naming"
)

// ID names one credential.
type ID struct {
	Capability v1alpha1.Capability `json:"capability"`
	Source     Source              `json:"source"`
	// Secret is where the credential is published.
	Secret Place `json:"secret"`
}

// Workload identifies the credential of a WorkloadGroup.
func Workload(group Source) ID {
	return ID{Capability: v1alpha1.CapabilityWorkload, Source: group, Secret: Place{Namespace: group.Namespace, Name: naming.Object(group.Name + "-token")}}
}

// Place is an object's namespace and name.
type Place struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

func (p Place) String() string { return p.Namespace + "/" + p.Name }

// PlaceOf is where an object is.
func PlaceOf(object metav1.Object) Place {
	return Place{Namespace: object.GetNamespace(), Name: object.GetName()}
}

// RecordName is the only name at which this credential's record is believed.
func (id ID) RecordName() string {
	return naming.Unique(NamePrefix+id.Source.Name, string(id.Capability), id.Source.String(), id.Secret.String())
}

// Home is the only namespace in which this credential's record is believed.
// A workload's is beside its account, as binding a token requires. A tenant can
// forge one there, so it is also the only namespace that the record reaches.
func (id ID) Home(moduleNamespace string) string {
	if id.Capability == v1alpha1.CapabilityWorkload {
		return id.Secret.Namespace
	}
	return moduleNamespace
}

// Tenant is whose turn the work on this credential takes: its source's namespace, or its remote target.
func (id ID) Tenant() string {
	if id.Capability == v1alpha1.CapabilityRemote {
		return id.Source.String()
	}
	return id.Source.Namespace
}

// RecordPlace is where this credential's record is.
func (id ID) RecordPlace(moduleNamespace string) Place {
	return Place{Namespace: id.Home(moduleNamespace), Name: id.RecordName()}
}

// Own makes the source an owner of the object where Kubernetes allows that. It
// is a backstop: the garbage collector cleans up while Latchkey is down.
//
// Cleaning a remote cluster takes its records and credentials, so those have no owner.
func (id ID) Own(object *metav1.ObjectMeta) {
	s := id.Source
	if id.Capability == v1alpha1.CapabilityRemote || (s.Namespace != "" && s.Namespace != object.Namespace) {
		return
	}
	owner := metav1.OwnerReference{APIVersion: s.APIVersion, Kind: s.Kind, Name: s.Name, UID: s.UID}
	for i, existing := range object.OwnerReferences {
		if existing.Kind == s.Kind && existing.Name == s.Name {
			object.OwnerReferences[i] = owner
			return
		}
	}
	object.OwnerReferences = append(object.OwnerReferences, owner)
}
