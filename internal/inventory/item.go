package inventory

import (
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/latchkey-dev/latchkey/internal/credential"
	"github.com/latchkey-dev/latchkey/internal/reason"
	"github.com/latchkey-dev/latchkey/internal/record"
	"github.com/latchkey-dev/latchkey/internal/rotation"
	"github.com/latchkey-dev/latchkey/internal/secret"
)

// The states of an Item, apart from the reasons for a problem.
const (
	Ready   reason.Reason = "Ready"
	Overdue reason.Reason = "Overdue"
)

// Item is one credential, or a source's wish for one.
type Item struct {
	record.ID
	State   reason.Reason `json:"state"`
	Message string        `json:"message,omitempty"`
	// Times are zero if there is no live token.
	rotation.Times
	// IssuedBecause is why the token was issued.
	IssuedBecause reason.Reason `json:"issuedBecause,omitempty"`

	// Now is the API server's time at which the item was made.
	Now time.Time `json:"-"`
	// Anchor has no UID if the record was not seen.
	Anchor credential.Anchor `json:"-"`
	// Published is set only by Inspect.
	Published *corev1.Secret `json:"-"`
}

// Troubled reports whether someone has to do something.
func (i Item) Troubled() bool {
	return i.State != Ready && (!i.State.Normal() || i.State == reason.Pending)
}

// Token is the token in the item's Secret, whatever the format. It is empty if there is none.
func (i Item) Token() secret.Value {
	if i.Published == nil {
		return secret.Value{}
	}
	if plain := string(i.Published.Data["token"]); IsToken(plain) {
		return secret.New(plain)
	}
	for _, key := range slices.Sorted(maps.Keys(i.Published.Data)) {
		if found := webToken.Find(i.Published.Data[key]); found != nil {
			return secret.New(string(found))
		}
	}
	return secret.Value{}
}
