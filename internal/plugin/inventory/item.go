package inventory

import (
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/engine/rotation"
	"github.com/latchkey-dev/latchkey/internal/issuer/bootstrap"
	"github.com/latchkey-dev/latchkey/internal/kube/secret"
	"github.com/latchkey-dev/latchkey/internal/plugin/tokenscan"
	"github.com/latchkey-dev/latchkey/internal/report/reason"
)

// The states of an Item, apart from the reasons for a problem.
const (
	Ready   reason.Reason = "Ready"
	Overdue reason.Reason = "Overdue"
	// Copy is a Secret that something else has copied. It is no credential of Latchkey's, and may hold a dead token.
	Copy reason.Reason = "Copy"
	// Unknown is a credential of which the user may read nothing.
	Unknown reason.Reason = "Unknown"
)

// Item is one credential, a source's wish for one, or all of a source's logins.
type Item struct {
	record.ID
	State   reason.Reason `json:"state"`
	Message string        `json:"message,omitempty"`
	// Times are zero if there is no live token.
	rotation.Times
	// IssuedBecause is why the token was issued.
	IssuedBecause reason.Reason `json:"issuedBecause,omitempty"`
	// EndsAt is when the source gets no more tokens, if it has an end.
	EndsAt    time.Time           `json:"endsAt,omitzero"`
	LastLogin *v1alpha1.LastLogin `json:"lastLogin,omitempty"`

	// RevokeHandled is true of logins once the revoke annotation that the source has now is carried out.
	RevokeHandled bool `json:"-"`
	// Now is the API server's time at which the item was made.
	Now time.Time `json:"-"`
	// Record has no UID if the record was not seen.
	Record record.Stored `json:"-"`
	// Published is set only by Inspect.
	Published *corev1.Secret `json:"-"`
	// Unread is set by Inspect if the user may not read that Secret.
	Unread error `json:"-"`
}

// Where is the item's Secret, or else says that it is about logins.
func (i Item) Where() string {
	if i.Logins() {
		return "(logins)"
	}
	return i.Secret.String()
}

// Troubled reports whether someone has to do something.
func (i Item) Troubled() bool {
	return i.State != Ready && i.State != Copy && (!i.State.Normal() || i.State == reason.Pending)
}

// Token is the token in the item's Secret, whatever the format. It is empty if there is none.
func (i Item) Token() secret.Value {
	if i.Published == nil {
		return secret.Value{}
	}
	for _, key := range append([]string{"token"}, slices.Sorted(maps.Keys(i.Published.Data))...) {
		// A name in a kubeconfig can look like a bootstrap token.
		found, _ := tokenscan.Scan(string(i.Published.Data[key]))
		for _, one := range found {
			if key == "token" || !bootstrap.Is(one.Token) {
				return one.Token
			}
		}
	}
	return secret.Value{}
}
