package table

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-jose/go-jose/v4"

	"github.com/latchkey-dev/latchkey/internal/kube/cluster"
)

// Issuer is one of the setting gateway.issuers.
type Issuer struct {
	URL          string   `json:"url"`
	IdentifiedBy []string `json:"identifiedBy"`
	CABundle     string   `json:"caBundle,omitempty"`
	JWKS         string   `json:"jwks,omitempty"`
}

// shared are the claims in which a stranger's token can have the same value.
var shared = []string{"", "iss", "aud", "exp", "iat", "nbf"}

// Tidy returns the issuer without what may differ in how people type it. The error starts with the name of a field.
func (i Issuer) Tidy() (Issuer, error) {
	tidy := Issuer{URL: IssuerURL(i.URL), JWKS: strings.TrimSpace(i.JWKS)}
	for _, name := range i.IdentifiedBy {
		tidy.IdentifiedBy = append(tidy.IdentifiedBy, ClaimName(name))
	}
	if len(tidy.IdentifiedBy) == 0 || slices.ContainsFunc(tidy.IdentifiedBy, func(name string) bool { return slices.Contains(shared, name) }) {
		return Issuer{}, errors.New("identifiedBy: name the claims that a stranger cannot have, such as [repository_id]")
	}
	if strings.TrimSpace(i.CABundle) != "" {
		bundle, err := cluster.ParseBundle(i.CABundle)
		if err != nil {
			return Issuer{}, fmt.Errorf("caBundle: %w", err)
		}
		tidy.CABundle = string(bundle.PEM())
	}
	if tidy.JWKS == "" {
		if _, err := cluster.ParseURL(tidy.URL); err != nil {
			return Issuer{}, errors.New("url: must be the https URL that the issuer's tokens have as iss, with no user, query or fragment")
		}
		return tidy, nil
	}
	// With its keys given, an issuer is only a name.
	if tidy.URL == "" {
		return Issuer{}, errors.New("url: give what the issuer's tokens have as iss")
	}
	if _, err := ParseKeys([]byte(tidy.JWKS)); err != nil {
		return Issuer{}, fmt.Errorf("jwks: %w", err)
	}
	return tidy, nil
}

// Identifies reports whether no stranger's token from this issuer can match the claims.
func (i Issuer) Identifies(claims Claims) bool {
	return slices.ContainsFunc(i.IdentifiedBy, claims.exact)
}

// IssuerURL is the form in which two are compared. Some issuers end theirs with a slash.
func IssuerURL(text string) string { return strings.TrimRight(strings.TrimSpace(text), "/") }

// ClaimName tidies the name of a claim, which some people write as a JSON pointer.
func ClaimName(text string) string { return strings.TrimPrefix(strings.TrimSpace(text), "/") }

// ParseKeys reads the public signing keys in a JSON Web Key Set. It passes over a key of a type that it does not know.
func ParseKeys(set []byte) (keys []jose.JSONWebKey, err error) {
	var listed struct{ Keys []json.RawMessage }
	if json.Unmarshal(set, &listed) != nil {
		return nil, errors.New(`must be a JSON Web Key Set, which starts with {"keys": [`)
	}
	for _, text := range listed.Keys {
		var key jose.JSONWebKey
		switch {
		case key.UnmarshalJSON(text) != nil, key.Use == "enc":
		case !key.IsPublic():
			return nil, errors.New("has a private or a shared key, with which anyone who reads it could sign: give only public keys")
		default:
			keys = append(keys, key)
		}
	}
	if len(keys) == 0 {
		return nil, errors.New("has no public signing key that can be read")
	}
	return keys, nil
}
