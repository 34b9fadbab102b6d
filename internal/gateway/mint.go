package gateway

import (
	"context"
	"errors"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"golang.org/x/sync/semaphore"
	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/latchkey-dev/latchkey/internal/gateway/table"
	"github.com/latchkey-dev/latchkey/internal/kube/secret"
)

const (
	// shortest is the least that TokenRequest grants.
	shortest = 10 * time.Minute
	// maxMinting is the most requests that the API server has from one gateway at a time.
	maxMinting = 32
)

// minter asks the API server for tokens.
type minter struct {
	accounts corev1client.ServiceAccountsGetter
	slots    *semaphore.Weighted
}

func newMinter(accounts corev1client.ServiceAccountsGetter) minter {
	return minter{accounts: accounts, slots: semaphore.NewWeighted(maxMinting)}
}

type token struct {
	value secret.Value
	id    string
	// lifetime is what the API server granted.
	lifetime time.Duration
}

// mint fails if the login's anchor has been deleted, so a table that lags gives out no token that a revocation has missed.
func (m minter) mint(ctx context.Context, account types.NamespacedName, login table.Login, ttl time.Duration) (token, error) {
	if err := m.slots.Acquire(ctx, 1); err != nil {
		return token{}, err
	}
	defer m.slots.Release(1)
	answer, err := m.accounts.ServiceAccounts(account.Namespace).CreateToken(ctx, account.Name, &authenticationv1.TokenRequest{
		Spec: authenticationv1.TokenRequestSpec{
			ExpirationSeconds: new(int64(max(ttl, shortest).Seconds())),
			BoundObjectRef:    &authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: "Secret", Name: login.Anchor, UID: login.AnchorUID},
		},
	}, metav1.CreateOptions{})
	if err != nil {
		return token{}, err
	}
	var claims jwt.Claims
	parsed, err := jwt.ParseSigned(answer.Status.Token, []jose.SignatureAlgorithm{jose.RS256, jose.ES256, jose.ES384, jose.ES512})
	if err != nil || parsed.UnsafeClaimsWithoutVerification(&claims) != nil {
		return token{}, errors.New("the API server's token is not a JSON Web Token")
	}
	return token{value: secret.New(answer.Status.Token), id: claims.ID, lifetime: claims.Expiry.Time().Sub(claims.IssuedAt.Time())}, nil
}
