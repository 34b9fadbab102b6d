package inventory

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/go-jose/go-jose/v4"
	corev1 "k8s.io/api/core/v1"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/capability/access/remote"
	"github.com/latchkey-dev/latchkey/internal/engine/credential"
	"github.com/latchkey-dev/latchkey/internal/issuer/satoken"
	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/kube/secret"
	"github.com/latchkey-dev/latchkey/internal/plugin/tokenscan"
)

var (
	errCut = errors.New("its signature is cut short: paste all of it")
	// errForeign must never read as an all-clear.
	errForeign = errors.New("it is refused here, but nothing shows that it is whole and was made here, so it may work elsewhere: " +
		"check the paste, and try your other contexts")
)

// Try is Works for a token that someone has found, which may be any cluster's. An error is no verdict.
func (r Reader) Try(ctx context.Context, origin Origin, found tokenscan.Found) (bool, error) {
	if found.Cut {
		return false, errCut
	}
	claims, _ := satoken.ReadClaims(found.Token)
	works, err := r.anyUse(ctx, origin, found.Token, claims)
	switch {
	case works:
		return true, nil
	case r.expired(ctx, claims):
		return false, nil
	case err != nil:
		return false, err
	case r.madeHere(ctx, origin, found.Token, claims):
		return false, nil
	default:
		return false, errForeign
	}
}

// anyUse also reviews a ServiceAccount token that does not log in, unless it is known to be for nothing else.
func (r Reader) anyUse(ctx context.Context, origin Origin, token secret.Value, claims satoken.Claims) (bool, error) {
	if origin.Capability == v1alpha1.CapabilityRemote {
		return r.Works(ctx, origin.Capability, token)
	}
	works, err := r.Works(ctx, v1alpha1.CapabilityAccess, token)
	onlyForLogin := origin.Latchkey && origin.Capability != v1alpha1.CapabilityWorkload
	if works || err != nil || onlyForLogin || claims.Kubernetes.Account.UID == "" {
		return works, err
	}
	return r.Works(ctx, v1alpha1.CapabilityWorkload, token)
}

func (r Reader) expired(ctx context.Context, claims satoken.Claims) bool {
	now, err := r.API.Now(ctx)
	return err == nil && claims.ExpiresAt > 0 && now.After(time.Unix(claims.ExpiresAt, 0))
}

// madeHere reports whether a refusal is the last word on a token, as it is not on another cluster's or on one with a
// character changed. It goes by no source's name, since two clusters can have the same ones.
func (r Reader) madeHere(ctx context.Context, origin Origin, token secret.Value, claims satoken.Claims) bool {
	switch {
	case tokenscan.IsBootstrap(token):
		// It was traced by its random ID.
		return origin.Source != nil
	case origin.Capability == v1alpha1.CapabilityRemote:
		// It was traced by a name with this cluster's UID in it. With its record still there, it ought to work.
		records, err := r.Records(ctx, r.Home)
		return origin.Source != nil && err == nil && !slices.ContainsFunc(slices.Collect(maps.Values(records)), func(rec *credential.Anchor) bool {
			return remote.BoundTo(claims, rec.UID)
		})
	}
	if keys, err := r.API.Read(ctx, "/openid/v1/jwks"); err == nil {
		return signedBy(keys, token)
	}
	// A tenant may not read the keys, but may have the token that is published now.
	published, _ := kube.Find[corev1.Secret](ctx, r.API, origin.secret.Namespace, origin.secret.Name)
	current := Item{Published: published}.Token()
	now, _ := satoken.ReadClaims(current)
	replaced := keyID(token) != "" && keyID(token) == keyID(current) && now.Kubernetes.Secret.UID != claims.Kubernetes.Secret.UID
	return replaced || current.Reveal() == token.Reveal()
}

func signedBy(published []byte, token secret.Value) bool {
	var keys jose.JSONWebKeySet
	signed, err := jose.ParseSignedCompact(token.Reveal(), tokenscan.Algorithms)
	if err != nil || json.Unmarshal(published, &keys) != nil {
		return false
	}
	_, err = signed.Verify(keys)
	return err == nil
}

func keyID(token secret.Value) string {
	signed, err := jose.ParseSignedCompact(token.Reveal(), tokenscan.Algorithms)
	if err != nil {
		return ""
	}
	return signed.Signatures[0].Header.KeyID
}
