package inventory

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/go-jose/go-jose/v4"
	corev1 "k8s.io/api/core/v1"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/capability"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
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

// Works tries a token of a capability's where it is meant to be used. An error is no verdict.
// That it fails says nothing unless the token is known to be from this cluster: see Try.
func (r Reader) Works(ctx context.Context, name v1alpha1.Capability, token secret.Value) (bool, error) {
	d, known := r.Capabilities.Named(name)
	if !known {
		return false, fmt.Errorf("this plugin does not know the capability %q: upgrade it", name)
	}
	return r.use(ctx, d.Try, token)
}

func (r Reader) use(ctx context.Context, try capability.TryFunc, token secret.Value) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, 15*time.Second)
	defer cancel()
	return try(ctx, r.Cluster, token)
}

// Try is Works for a token that someone has found, which may be any cluster's. An error is no verdict.
func (r Reader) Try(ctx context.Context, origin capability.Origin, found tokenscan.Found) (bool, error) {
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

// anyUse tries a token as a login here, unless it is another cluster's, and then for what else it may be for.
func (r Reader) anyUse(ctx context.Context, origin capability.Origin, token secret.Value, claims satoken.Claims) (bool, error) {
	d, known := r.Capabilities.Named(origin.Capability)
	if known && d.Records == record.ForRemote {
		return r.use(ctx, d.Try, token)
	}
	switch works, err := r.use(ctx, capability.TryLogin, token); {
	case works, err != nil, claims.Kubernetes.Account.UID == "":
		return works, err
	case known:
		return r.use(ctx, d.Try, token)
	case origin.Latchkey:
		return false, nil
	default:
		return r.use(ctx, capability.TryReview, token)
	}
}

func (r Reader) expired(ctx context.Context, claims satoken.Claims) bool {
	now, err := r.API.Now(ctx)
	return err == nil && claims.ExpiresAt > 0 && now.After(time.Unix(claims.ExpiresAt, 0))
}

// madeHere reports whether a refusal is the last word on a token, as it is not on another cluster's or on one with a
// character changed. It goes by no source's name, since two clusters can have the same ones.
func (r Reader) madeHere(ctx context.Context, origin capability.Origin, token secret.Value, claims satoken.Claims) bool {
	if d, traced := r.Traced(token); traced {
		return d.Plugin.Tracer.MadeHere(ctx, r.Cluster, origin, token)
	}
	if keys, err := r.API.Read(ctx, "/openid/v1/jwks"); err == nil {
		return signedBy(keys, token)
	}
	// A tenant may not read the keys, but may have the token that is published now.
	published, _ := kube.Find[corev1.Secret](ctx, r.API, origin.Secret.Namespace, origin.Secret.Name)
	current := Item{Published: published}.Token()
	now, err := satoken.ReadClaims(current)
	replaced := err == nil && keyID(token) != "" && keyID(token) == keyID(current) && now.Kubernetes.Secret.UID != claims.Kubernetes.Secret.UID
	return replaced || current.Reveal() == token.Reveal()
}

func signedBy(published []byte, token secret.Value) bool {
	var keys jose.JSONWebKeySet
	signed, err := jose.ParseSignedCompact(token.Reveal(), satoken.Algorithms)
	if err != nil || json.Unmarshal(published, &keys) != nil {
		return false
	}
	_, err = signed.Verify(keys)
	return err == nil
}

func keyID(token secret.Value) string {
	signed, err := jose.ParseSignedCompact(token.Reveal(), satoken.Algorithms)
	if err != nil {
		return ""
	}
	return signed.Signatures[0].Header.KeyID
}
