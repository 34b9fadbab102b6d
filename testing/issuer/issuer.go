// Package issuer is an OIDC issuer on loopback, with discovery and keys that can change.
package issuer

import (
	"crypto/rand"
	"crypto/rsa"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	"github.com/latchkey-dev/latchkey/internal/kube/cluster"
)

// Claims are a token's.
type Claims = map[string]any

// Issuer signs with RS256, as GitHub and GitLab do.
type Issuer struct {
	*httptest.Server
	// Fetches counts the requests for its keys, and Down makes all requests fail.
	Fetches atomic.Int32
	Down    atomic.Bool

	mu sync.Mutex
	// keys are published, and the last of them signs.
	keys []jose.JSONWebKey
}

// Start serves an issuer until it is closed.
func Start() *Issuer {
	i := &Issuer{}
	i.AddKey()
	i.Server = httptest.NewTLSServer(http.HandlerFunc(i.serve))
	return i
}

func (i *Issuer) serve(w http.ResponseWriter, r *http.Request) {
	switch {
	case i.Down.Load():
		http.Error(w, "down", http.StatusBadGateway)
	case r.URL.Path == "/.well-known/openid-configuration":
		_ = json.NewEncoder(w).Encode(map[string]string{"issuer": i.URL, "jwks_uri": i.URL + "/.well-known/jwks"})
	case r.URL.Path == "/.well-known/jwks":
		i.Fetches.Add(1)
		fmt.Fprint(w, i.JWKS())
	default:
		http.NotFound(w, r)
	}
}

// AddKey publishes another key, and signs with it from now on.
func (i *Issuer) AddKey() {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	utilruntime.Must(err)
	i.mu.Lock()
	defer i.mu.Unlock()
	i.keys = append(i.keys, jose.JSONWebKey{Key: key, KeyID: rand.Text(), Algorithm: string(jose.RS256), Use: "sig"})
}

// WithdrawOldKeys publishes only the key that signs.
func (i *Issuer) WithdrawOldKeys() {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.keys = i.keys[len(i.keys)-1:]
}

// Key is the private one that signs.
func (i *Issuer) Key() jose.JSONWebKey {
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.keys[len(i.keys)-1]
}

// JWKS is the public keys.
func (i *Issuer) JWKS() string {
	i.mu.Lock()
	defer i.mu.Unlock()
	var set jose.JSONWebKeySet
	for _, key := range i.keys {
		set.Keys = append(set.Keys, key.Public())
	}
	text, err := json.Marshal(set)
	utilruntime.Must(err)
	return string(text)
}

// CA is the bundle that trusts it.
func (i *Issuer) CA() string { return string(cluster.Bundle{i.Certificate()}.PEM()) }

// Setting is the issuer as one of gateway.issuers, in YAML.
func (i *Issuer) Setting(identifiedBy string) string {
	return fmt.Sprintf("{url: %q, caBundle: %q, identifiedBy: [%s]}", i.URL, i.CA(), identifiedBy)
}

// Claims are those of a token from now, which lasts five minutes. The given ones replace them, and a nil one removes.
func (i *Issuer) Claims(audience string, given Claims) Claims {
	now := time.Now()
	claims := Claims{"iss": i.URL, "aud": audience, "jti": rand.Text(), "iat": now.Unix(), "exp": now.Add(5 * time.Minute).Unix()}
	maps.Copy(claims, given)
	maps.DeleteFunc(claims, func(_ string, value any) bool { return value == nil })
	return claims
}

// Token is one with those Claims.
func (i *Issuer) Token(audience string, given Claims) string {
	return Sign(jose.SigningKey{Algorithm: jose.RS256, Key: i.Key()}, i.Claims(audience, given))
}

// Sign makes a token with any key.
func Sign(key jose.SigningKey, claims Claims) string {
	signer, err := jose.NewSigner(key, (&jose.SignerOptions{}).WithType("JWT"))
	utilruntime.Must(err)
	token, err := jwt.Signed(signer).Claims(claims).Serialize()
	utilruntime.Must(err)
	return token
}
