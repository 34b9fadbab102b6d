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

// Place is an object's namespace and name.
type Place struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

func (p Place) String() string { return p.Namespace + "/" + p.Name }

// Logins reports whether the ID stands for the tokens that the gateway gives out for a source, which are in no Secret.
func (id ID) Logins() bool { return id.Secret == Place{} }

// PlaceOf is where an object is.
func PlaceOf(object metav1.Object) Place {
	return Place{Namespace: object.GetNamespace(), Name: object.GetName()}
}

// RecordName is the only name at which this credential's record is believed.
func (id ID) RecordName() string {
	return naming.Unique(NamePrefix+id.Source.Name, string(id.Capability), id.Source.String(), id.Secret.String())
}
