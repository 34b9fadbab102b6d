// Package record is the stored state of a credential: a Secret with no data,
// which tokens can be bound to. It imports rotation and API types, and no client.
package record

import (
	"encoding/json"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/engine/rotation"
	"github.com/latchkey-dev/latchkey/internal/report/reason"
)

const (
	// Type is the Secret type of a record.
	Type corev1.SecretType = "latchkey.dev/record"
	// NamePrefix starts the name of every record.
	NamePrefix = "latchkey-record-"

	// AnnotationState holds the record, so that no filter has to read a Secret's data
	// and marking the Secret immutable cannot freeze it.
	AnnotationState = "latchkey.dev/state"
	// MaxTenantState is more than a record beside its Secret has with the longest names and messages.
	MaxTenantState = 8 << 10
	// MaxTenantKeys is the share of that which the keys of a Secret's own labels and annotations may take.
	MaxTenantKeys = 1536

	formatVersion = 1
)

// Record is all that Latchkey remembers of one credential.
type Record struct {
	Format int `json:"format"`
	ID
	State rotation.State `json:"state"`
	// Problem was last reported to the user, and still stands.
	Problem   *reason.Problem `json:"problem,omitempty"`
	Published Published       `json:"published,omitzero"`
	// Tokens lists the bootstrap tokens that may exist, oldest first.
	Tokens []Token `json:"tokens,omitempty"`
	// Unfinished is a digest of the terms on which the last of them is being issued, until that is recorded as done.
	Unfinished string   `json:"unfinished,omitempty"`
	Upstream   Upstream `json:"upstream,omitzero"`
	// Pin is set if the tokens are another cluster's.
	Pin Pin `json:"pin,omitzero"`
}

// Stored is a record with the identity of its Secret, which tokens are bound to or listed in.
type Stored struct {
	Record
	UID       types.UID
	CreatedAt time.Time
	Deleting  bool
	// First is true if no record had this name before.
	First bool `json:"-"`
}

// Upstream is what was last made of another controller's Secret from which the
// published one is rendered. No snapshot may hold its data, and this spares each run a read.
type Upstream struct {
	// ResourceVersion is empty if there was no such Secret.
	ResourceVersion string `json:"resourceVersion,omitempty"`
	// Digest covers what is taken from it. Without one, Problem says why nothing can be.
	Digest  string          `json:"digest,omitempty"`
	Problem *reason.Problem `json:"problem,omitempty"`
}

// Equal compares two readings.
func (u Upstream) Equal(other Upstream) bool {
	return u.ResourceVersion == other.ResourceVersion && u.Digest == other.Digest && u.Problem.Equal(other.Problem)
}

// Published describes the Secret as Latchkey last saw it intact.
type Published struct {
	UID             types.UID `json:"uid"`
	ResourceVersion string    `json:"resourceVersion"`
	// Fingerprint covers the data, and the labels and annotations listed here.
	Fingerprint string   `json:"fingerprint"`
	Labels      []string `json:"labels"`
	Annotations []string `json:"annotations"`
}

// Token is the public part of a bootstrap token.
type Token struct {
	ID        string    `json:"id"`
	ExpiresAt time.Time `json:"expiresAt"`
}

// OfType selects the Secrets that may be records or ledgers, for a reader that gets only their metadata.
var OfType = map[string]string{"type": string(Type)}

// Encode writes the record into a Secret, keeping other tools' metadata.
func (r Record) Encode(into *corev1.Secret) error {
	r.Format, into.Name = formatVersion, r.RecordName()
	metav1.SetMetaDataLabel(&into.ObjectMeta, v1alpha1.LabelRecord, string(r.Capability))
	return encode(r, r.Source, into)
}

// CheckType fails for a Secret that is in the place of a record or a ledger, and is neither. It may be nil.
func CheckType(found *corev1.Secret) error {
	if found == nil || (Ownership{Type: Type}).Covers(found) {
		return nil
	}
	return reason.SecretConflict.Because("Secret %s is not Latchkey's, and has the name that a record needs: delete it", PlaceOf(found))
}

// decode fails for a state that could not be stored again: Go parses times that it will not write.
func decode[T Record | Ledger](object metav1.Object, into *T) bool {
	err := json.Unmarshal([]byte(object.GetAnnotations()[AnnotationState]), into)
	if err == nil {
		_, err = json.Marshal(into)
	}
	return err == nil
}

func encode[T Record | Ledger](value T, source Source, into *corev1.Secret) error {
	state, err := json.Marshal(value)
	into.Type = Type
	source.Mark(&into.ObjectMeta)
	metav1.SetMetaDataAnnotation(&into.ObjectMeta, AnnotationState, string(state))
	return err
}
