package bootstrap

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/kube/secret"
)

// Token is the public part of one of Latchkey's tokens.
type Token struct {
	ID  string
	UID types.UID
	// Source is the name of the one that it is marked as.
	Source    string
	CreatedAt time.Time
	// ExpiresAt is zero if the expiry is missing or malformed.
	ExpiresAt time.Time
}

// TokenOf reads a Secret that has Latchkey's labels. It returns false for one
// that is no bootstrap token, such as a copy under another name.
func TokenOf(object *corev1.Secret) (Token, bool) {
	id, named := strings.CutPrefix(object.Name, namePrefix)
	if !named || string(object.Data[KeyID]) != id || object.Type != corev1.SecretTypeBootstrapToken {
		return Token{}, false
	}
	source, _ := record.ParseMark(object)
	expiresAt, _ := time.Parse(time.RFC3339, string(object.Data[KeyExpiration]))
	return Token{ID: id, UID: object.UID, Source: source.Name, CreatedAt: object.CreationTimestamp.UTC(), ExpiresAt: expiresAt.UTC()}, true
}

// Expired is false for a token with no expiry that can be read.
func (t Token) Expired(now time.Time) bool {
	return !t.ExpiresAt.IsZero() && !now.Before(t.ExpiresAt)
}

// Find reads a token's Secret live. It returns nil if there is none with this ID.
func Find(ctx context.Context, api client.Reader, id string) (*corev1.Secret, error) {
	return kube.Find[corev1.Secret](ctx, api, metav1.NamespaceSystem, SecretName(id))
}

// ListedIn reports whether a record has the token, with this expiry.
func (t Token) ListedIn(rec record.Record) bool {
	return slices.ContainsFunc(rec.Tokens, func(listed record.Token) bool { return listed.ID == t.ID && listed.ExpiresAt.Equal(t.ExpiresAt) })
}

// Suspect returns a test for records whose newest token is not among these.
func Suspect(tokens []Token) func(record.Record) bool {
	present := make(map[string]bool, len(tokens))
	for _, token := range tokens {
		present[token.ID] = true
	}
	return func(rec record.Record) bool { return len(rec.Tokens) > 0 && !present[rec.Tokens[len(rec.Tokens)-1].ID] }
}

var form = regexp.MustCompile(`^[a-z0-9]{6}\.[a-z0-9]{16}$`)

// Is reports whether a token has the form of a bootstrap token.
func Is(token secret.Value) bool { return form.MatchString(token.Reveal()) }

// ID is the public half of a token.
func ID(token secret.Value) string {
	id, _, _ := strings.Cut(token.Reveal(), ".")
	return id
}

// SecretName is the name of a token's Secret in kube-system.
func SecretName(id string) string { return namePrefix + id }
