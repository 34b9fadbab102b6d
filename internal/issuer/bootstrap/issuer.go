// Package bootstrap issues Kubernetes bootstrap tokens.
// It imports credential and the client, and no SDK.
package bootstrap

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/latchkey-dev/latchkey/internal/engine/credential"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/engine/rotation"
	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/kube/secret"
	"github.com/latchkey-dev/latchkey/internal/report/event"
	"github.com/latchkey-dev/latchkey/internal/report/reason"
)

const (
	// UserPrefix and a token's ID are the user name of whoever holds it.
	UserPrefix = "system:bootstrap:"

	// MaxPerRecord is the most tokens that one credential keeps alive.
	MaxPerRecord = 10

	namePrefix = "bootstrap-token-"
)

// The keys of a token's Secret that are read again. No filter reads KeySecret.
const (
	KeySecret     = "token-secret"
	KeyID         = "token-id"
	KeyExpiration = "expiration"
)

// Issuer makes the tokens of one credential.
type Issuer struct {
	API    kube.API
	Events event.Recorder
	Groups []string
	// Labels go on each token's Secret, beside the source's mark.
	Labels map[string]string
}

// Reserve lists the next token before it exists, or a crash would leave it to the sweep.
// It keeps one that an attempt left unfinished, which may be published already, unless that is due.
func (i Issuer) Reserve(ctx context.Context, rec *record.Record, terms rotation.Terms, now time.Time) error {
	rec.Tokens = slices.DeleteFunc(slices.Clone(rec.Tokens), func(t record.Token) bool { return !now.Before(t.ExpiresAt) })
	if last := len(rec.Tokens) - 1; last >= 0 && rec.Unfinished == terms.Digest() {
		expiresAt := rec.Tokens[last].ExpiresAt
		if now.Before(terms.Schedule(rec.RecordName(), expiresAt.Add(-terms.Lifetime.TTL), expiresAt).RenewAt) {
			return nil
		}
	}
	for len(rec.Tokens) >= MaxPerRecord {
		if err := i.retireOldest(ctx, rec); err != nil {
			return err
		}
	}
	rec.Tokens = append(rec.Tokens, record.Token{ID: random(6), ExpiresAt: now.Add(terms.Lifetime.TTL).Truncate(time.Second)})
	rec.Unfinished = terms.Digest()
	return nil
}

// retireOldest deletes a token before the record forgets it. It spares the
// published one, which is the oldest if all since then failed to be published.
func (i Issuer) retireOldest(ctx context.Context, rec *record.Record) error {
	oldest := 0
	if published := rec.State.Current.ExpiresAt; rec.Tokens[0].ExpiresAt.Equal(published) && !rec.Tokens[1].ExpiresAt.Equal(published) {
		oldest = 1
	}
	id := rec.Tokens[oldest].ID
	if err := i.delete(ctx, id); err != nil {
		return fmt.Errorf("cannot delete token %s to make room for the next: %w", id, err)
	}
	rec.Tokens = slices.Delete(rec.Tokens, oldest, oldest+1)
	i.Events.Emit(ctx, rec.Source.Reference(), reason.Revoked.Note("revoked token %s as the oldest: a group has at most %d", id, MaxPerRecord))
	return nil
}

// random has five bits in each character, from a subset of a token's alphabet.
func random(length int) string { return strings.ToLower(rand.Text()[:length]) }

// Issue creates the reserved token, and waits until the API server accepts it.
func (i Issuer) Issue(ctx context.Context, rec record.Stored, _ time.Time, ttl time.Duration) (credential.Token, error) {
	reserved := rec.Tokens[len(rec.Tokens)-1]
	private, err := i.create(ctx, rec, reserved)
	if err != nil {
		// The message leaves out the random name, so that a repeated failure is not news.
		return credential.Token{}, fmt.Errorf("cannot create a bootstrap token in kube-system: %s",
			strings.ReplaceAll(private.Scrub(err.Error()), reserved.ID, "*"))
	}
	token := secret.New(reserved.ID + "." + private.Reveal())
	return credential.Token{Name: "token " + reserved.ID, Value: token, IssuedAt: reserved.ExpiresAt.Add(-ttl), ExpiresAt: reserved.ExpiresAt},
		credential.AwaitAccepted(func() error { return i.login(ctx, token) })
}

// create returns the token's private half, which an unfinished attempt may have chosen.
func (i Issuer) create(ctx context.Context, rec record.Stored, reserved record.Token) (secret.Value, error) {
	private := secret.New(random(16))
	object := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: metav1.NamespaceSystem,
			Name:      SecretName(reserved.ID),
			Labels:    maps.Clone(i.Labels),
		},
		Type: corev1.SecretTypeBootstrapToken,
		Data: map[string][]byte{
			KeyID:                            []byte(reserved.ID),
			KeySecret:                        []byte(private.Reveal()),
			KeyExpiration:                    []byte(reserved.ExpiresAt.Format(time.RFC3339)),
			"auth-extra-groups":              []byte(strings.Join(i.Groups, ",")),
			"usage-bootstrap-authentication": []byte("true"),
			"usage-bootstrap-signing":        []byte("true"),
			"description":                    []byte("Latchkey: joins " + rec.Source.String()),
		},
	}
	rec.Source.Mark(&object.ObjectMeta)
	rec.Source.Own(&object.ObjectMeta)
	err := i.API.Create(ctx, object)
	if apierrors.IsAlreadyExists(err) {
		if made, _ := kube.Find[corev1.Secret](ctx, i.API, object.Namespace, object.Name); made != nil && rec.Source.Owns(made) {
			return secret.New(string(made.Data[KeySecret])), nil
		}
	}
	return private, err
}

// Verify looks for the token's Secret too, since a deleted token still logs in for 10 s.
func (i Issuer) Verify(ctx context.Context, _ record.Stored, token secret.Value) error {
	object, err := Find(ctx, i.API, ID(token))
	if err != nil {
		return err
	}
	if object == nil {
		return reason.TokenRejected.Because("the token's Secret was deleted")
	}
	return i.login(ctx, token)
}

func (i Issuer) login(ctx context.Context, token secret.Value) error {
	err := i.API.Login(ctx, token)
	if apierrors.IsUnauthorized(err) {
		return reason.TokenRejected.Because("the API server refuses bootstrap tokens: start it with --enable-bootstrap-token-auth, " +
			"or add nodes in the platform's own way")
	}
	return err
}

// Revoke deletes every token that a record lists.
func (i Issuer) Revoke(ctx context.Context, rec record.Stored) error {
	var errs []error
	for _, listed := range rec.Tokens {
		errs = append(errs, i.delete(ctx, listed.ID))
	}
	return errors.Join(errs...)
}

func (i Issuer) delete(ctx context.Context, id string) error {
	object, err := Find(ctx, i.API, id)
	// Another's token may happen to have an ID that was reserved.
	if object == nil || !(record.Ownership{AnyMark: true}).Covers(object) {
		return err
	}
	return kube.Destroy(ctx, i.API, object)
}
