package record

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/engine/rotation"
	"github.com/latchkey-dev/latchkey/internal/kube/naming"
)

// Ledger is the record of a source's account and RBAC, which its credentials
// share. It is always in the module's namespace.
type Ledger struct {
	Format     int                 `json:"format"`
	Capability v1alpha1.Capability `json:"capability"`
	// Source has the UID of the object that the account was made for, and none while that has to be replaced.
	Source Source `json:"source"`
	// Revoke is the last value of the revoke annotation.
	Revoke string `json:"revoke,omitempty"`
	// Admitted is a digest of the last spec that passed admission.
	Admitted string `json:"admitted,omitempty"`
	// Made lists every object that may exist. Each is listed before it is created.
	Made []Made `json:"made,omitempty"`
	// Applied is a digest of the last plan that was carried out in full.
	Applied string           `json:"applied,omitempty"`
	Failure rotation.Failure `json:"failure,omitzero"`
	Remote  Remote           `json:"target,omitzero"`
	Invited Invited          `json:"guests,omitzero"`
	Logins  Logins           `json:"logins,omitzero"`
	// Self is the UID of the Secret that the ledger was written to.
	Self types.UID `json:"self,omitempty"`

	// RestoredAt is set if the ledger is in another Secret now.
	RestoredAt time.Time `json:"-"`
}

// Invited are the clusters that an invitation has admitted.
type Invited struct {
	// Invitation is the UID of the one that admitted them.
	Invitation types.UID `json:"invitation"`
	// Clusters are digests of their client IDs.
	Clusters []string `json:"clusters,omitempty"`
}

// Ref names an object of a kind that a ledger can list.
type Ref struct {
	Kind string `json:"kind"`
	Place
}

// RefOf is an object's kind, namespace and name.
func RefOf(object *unstructured.Unstructured) Ref {
	return Ref{Kind: object.GetKind(), Place: PlaceOf(object)}
}

func (r Ref) String() string {
	if r.Namespace == "" {
		return r.Kind + " " + r.Name
	}
	return r.Kind + " " + r.Place.String()
}

// Made is an object as it was last seen in order. It has no UID until then.
type Made struct {
	Ref
	UID             types.UID `json:"uid,omitempty"`
	ResourceVersion string    `json:"resourceVersion,omitempty"`
}

// LedgerName is the only name at which a source's ledger is believed.
func LedgerName(capability v1alpha1.Capability, source Source) string {
	return naming.Unique(NamePrefix+source.Name, "ledger", string(capability), source.String())
}

// DecodeLedger reads the ledger in a Secret of the module's namespace. It fails for one that is damaged, and for a copy.
func DecodeLedger(object metav1.Object) (Ledger, bool) {
	var l Ledger
	if !decode(object, &l) || l.Format != formatVersion || LedgerName(l.Capability, l.Source) != object.GetName() {
		return Ledger{}, false
	}
	// The Secret has no UID yet when the ledger is first written, and nothing is applied by then.
	if l.Applied != "" && l.Self != object.GetUID() {
		l.RestoredAt = object.GetCreationTimestamp().UTC()
	}
	return l, true
}

// LedgerOf is DecodeLedger, except that a damaged ledger is an empty one of the source
// that it is marked as. Otherwise nothing would remove it once that source is gone.
func LedgerOf(object metav1.Object) (Ledger, bool) {
	if l, readable := DecodeLedger(object); readable {
		return l, true
	}
	source, marked := ParseMark(object)
	source.APIVersion = v1alpha1.GroupVersion.String()
	l := Ledger{Capability: v1alpha1.Capability(object.GetLabels()[v1alpha1.LabelAccount]), Source: source}
	return l, marked && LedgerName(l.Capability, source) == object.GetName()
}

// Encode writes the ledger into a Secret, keeping other tools' metadata.
func (l Ledger) Encode(into *corev1.Secret) error {
	l.Format, l.Self, into.Name = formatVersion, into.UID, LedgerName(l.Capability, l.Source)
	metav1.SetMetaDataLabel(&into.ObjectMeta, v1alpha1.LabelAccount, string(l.Capability))
	return encode(l, l.Source, into)
}

// Find returns what the ledger knows of an object, or the zero Made.
func (l Ledger) Find(ref Ref) Made {
	for _, made := range l.Made {
		if made.Ref == ref {
			return made
		}
	}
	return Made{}
}
