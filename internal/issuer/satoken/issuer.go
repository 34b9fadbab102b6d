// Package satoken issues ServiceAccount tokens that are bound to a record. It
// imports credential and the client, and no SDK.
package satoken

import (
	"context"
	"fmt"
	"math"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/latchkey-dev/latchkey/internal/engine/account"
	"github.com/latchkey-dev/latchkey/internal/engine/credential"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/engine/rotation"
	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/kube/secret"
	"github.com/latchkey-dev/latchkey/internal/report/reason"
	"github.com/latchkey-dev/latchkey/internal/settings"
)

// Issuer makes tokens with which an account logs in to the API server.
type Issuer struct {
	API     kube.API
	Account account.ID
}

// Reserve has nothing to note: replacing the record kills all that is bound to it.
func (Issuer) Reserve(context.Context, *record.Record, rotation.Terms, time.Time) error { return nil }

// Issue implements credential.Issuer.
func (i Issuer) Issue(ctx context.Context, rec record.Stored, now time.Time, ttl time.Duration) (credential.Token, error) {
	return i.IssueBound(ctx, rec.RecordName(), rec.UID, now, ttl)
}

// IssueBound makes a token that dies with a Secret in the account's namespace.
func (i Issuer) IssueBound(ctx context.Context, name string, uid types.UID, now time.Time, ttl time.Duration) (credential.Token, error) {
	token, err := i.Mint(ctx, name, uid, now, ttl)
	if err != nil {
		return token, err
	}
	return token, credential.AwaitAccepted(func() error { return i.Verify(ctx, record.Stored{}, token.Value) })
}

// Mint is IssueBound for a caller that tries the token itself.
func (i Issuer) Mint(ctx context.Context, name string, uid types.UID, now time.Time, ttl time.Duration) (credential.Token, error) {
	return i.request(ctx, name, uid, nil, now, ttl)
}

// Verify implements credential.Issuer.
func (i Issuer) Verify(ctx context.Context, _ record.Stored, token secret.Value) error {
	err := i.API.Login(ctx, token)
	if apierrors.IsUnauthorized(err) {
		return Rejected(i.Account.Place)
	}
	return err
}

// Rejected is the problem of an account's token that does not log in.
func Rejected(account record.Place) *reason.Problem {
	return reason.TokenRejected.Because("the API server does not accept its own token for ServiceAccount %s: check its --api-audiences", account)
}

func (i Issuer) request(ctx context.Context, boundName string, boundUID types.UID, audiences []string, now time.Time, ttl time.Duration) (credential.Token, error) {
	// Less is asked for only before a deadline, at which the token is revoked.
	seconds := min(int64(max(ttl, settings.MinBoundTTL).Seconds()), math.MaxUint32)
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{
		Audiences:         audiences,
		ExpirationSeconds: &seconds,
		BoundObjectRef:    &authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: "Secret", Name: boundName, UID: boundUID},
	}}
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: i.Account.Namespace, Name: i.Account.Name}}
	if err := i.API.SubResource("token").Create(ctx, account, request); err != nil {
		return credential.Token{}, fmt.Errorf("cannot request a token for ServiceAccount %s: %w", i.Account.Place, err)
	}

	value := secret.New(request.Status.Token)
	claims, err := ReadClaims(value)
	if err != nil {
		return credential.Token{}, err
	}
	if claims.Kubernetes.Account.UID != i.Account.UID {
		return credential.Token{}, reason.Pending.Because("ServiceAccount %s was just replaced, and will be looked at again", i.Account.Place)
	}
	token := credential.Token{Value: value, IssuedAt: time.Unix(claims.IssuedAt, 0), ExpiresAt: time.Unix(claims.ExpiresAt, 0)}
	// Another cluster's clock may differ from the one by which renewals are planned.
	if skew := token.IssuedAt.Sub(now); skew.Abs() > 2*rotation.Tick {
		token.IssuedAt, token.ExpiresAt = now, token.ExpiresAt.Add(-skew)
	}
	return token, nil
}
