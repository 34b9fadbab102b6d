// Package oidc verifies the proofs that callers bring, and follows their issuers' keys. It fetches
// only what the settings lead to, and nothing that a token names. It imports go-jose, and no client.
package oidc

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/latchkey-dev/latchkey/internal/gateway/table"
	"github.com/latchkey-dev/latchkey/internal/kube/secret"
)

const (
	// MaxLength is more than the longest proof. It also bounds how deep the JSON in one can nest, which go-jose does not.
	MaxLength = 16 << 10
	// leeway is for an issuer whose clock is ahead. An expired proof gets none.
	leeway = 30 * time.Second
)

// algorithms has neither none, nor any whose key is shared.
var algorithms = []jose.SignatureAlgorithm{
	jose.RS256, jose.RS384, jose.RS512, jose.PS256, jose.PS384, jose.PS512, jose.ES256, jose.ES384, jose.ES512, jose.EdDSA,
}

// ErrNoKeys is no verdict on a proof.
var ErrNoKeys = errors.New("the issuer's keys have not been fetched yet")

// Verifier checks proofs under one configuration. The zero value accepts none.
type Verifier struct {
	audience string
	issuers  map[string]*keyring
}

// Next returns the verifier for another configuration. An issuer that is as it was keeps its keys, and the others are no longer followed.
func (v Verifier) Next(ctx context.Context, config table.Config, log *slog.Logger) Verifier {
	next := Verifier{audience: config.URL, issuers: map[string]*keyring{}}
	for name, issuer := range config.Issuers {
		if known := v.issuers[name]; known != nil && reflect.DeepEqual(known.Issuer, issuer) {
			next.issuers[name] = known
		} else {
			next.issuers[name] = newKeyring(ctx, issuer, log.With("issuer", name))
		}
	}
	for name, known := range v.issuers {
		if next.issuers[name] != known {
			known.stop()
		}
	}
	return next
}

// Reachable says of each issuer whether the last fetch of its keys succeeded.
func (v Verifier) Reachable() map[string]bool {
	reachable := make(map[string]bool, len(v.issuers))
	for name, issuer := range v.issuers {
		reachable[name] = issuer.reachable.Load()
	}
	return reachable
}

// Verify checks a proof's signature, issuer, audience and times. No error quotes the token, and go-jose's can.
func (v Verifier) Verify(ctx context.Context, token secret.Value, now time.Time) (Proof, error) {
	if len(token.Reveal()) > MaxLength {
		return Proof{}, fmt.Errorf("the proof is longer than %d KiB", MaxLength>>10)
	}
	parsed, err := jwt.ParseSigned(token.Reveal(), algorithms)
	var standard jwt.Claims
	if err != nil || parsed.UnsafeClaimsWithoutVerification(&standard) != nil {
		return Proof{}, errors.New("the proof is not a JSON Web Token that is signed with a private key")
	}
	proof, err := v.signed(ctx, parsed, table.IssuerURL(standard.Issuer))
	if err != nil {
		return Proof{}, err
	}
	if standard.Expiry == nil || standard.IssuedAt == nil {
		return Proof{}, errors.New("the proof lacks the claim exp or iat")
	}
	// People end the audience with a slash, as they may the setting.
	err = standard.ValidateWithLeeway(jwt.Expected{AnyAudience: jwt.Audience{v.audience, v.audience + "/"}, Time: now}, leeway)
	switch {
	case errors.Is(err, jwt.ErrInvalidAudience):
		return Proof{}, fmt.Errorf("the proof has the audience %.200q, and not %q", strings.Join(standard.Audience, ", "), v.audience)
	case !now.Before(standard.Expiry.Time()):
		return Proof{}, errors.New("the proof has expired")
	case err != nil:
		return Proof{}, errors.New("the proof is from the future: check the issuer's clock")
	case strings.HasPrefix(proof.Claims["kubernetes.io/secret/name"], table.AnchorPrefix):
		return Proof{}, errors.New("a token from a gateway is no proof")
	}
	proof.IssuedAt = standard.IssuedAt.Time()
	return proof, nil
}

// signed tries each issuer with this URL. Many clusters have the same one, and differ only in their keys.
func (v Verifier) signed(ctx context.Context, parsed *jwt.JSONWebToken, issuerURL string) (Proof, error) {
	proof, failure := Proof{Issuers: map[string]table.Issuer{}}, fmt.Errorf("the proof's issuer, %.200q, is not in gateway.issuers", issuerURL)
	header := parsed.Headers[0]
	for _, name := range slices.Sorted(maps.Keys(v.issuers)) {
		issuer := v.issuers[name]
		if issuer.URL != issuerURL {
			continue
		}
		var payload map[string]any
		signs := func(key jose.JSONWebKey) bool {
			return (key.Algorithm == "" || key.Algorithm == header.Algorithm) && parsed.Claims(key.Key, &payload) == nil
		}
		switch {
		case slices.ContainsFunc(issuer.find(ctx, header.KeyID), signs):
			proof.Issuers[name], proof.Claims = issuer.Issuer, flatten(payload)
		case issuer.empty():
			failure = fmt.Errorf("%s: %w", name, ErrNoKeys)
		case !errors.Is(failure, ErrNoKeys):
			failure = fmt.Errorf("the proof is not signed with a key of the issuer %s", name)
		}
	}
	if len(proof.Issuers) == 0 {
		return Proof{}, failure
	}
	return proof, nil
}
