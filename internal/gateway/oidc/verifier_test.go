package oidc

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/stretchr/testify/require"
	"golang.org/x/time/rate"

	"github.com/latchkey-dev/latchkey/internal/gateway/table"
	"github.com/latchkey-dev/latchkey/internal/kube/secret"
	"github.com/latchkey-dev/latchkey/testing/issuer"
)

const audience = "https://gateway.test"

var job = issuer.Claims{"sub": "repo:a/b", "repository_id": "4711"}

func start(t testing.TB) *issuer.Issuer {
	started := issuer.Start()
	t.Cleanup(started.Close)
	return started
}

func discovered(of *issuer.Issuer) table.Issuer {
	return table.Issuer{URL: of.URL, CABundle: of.CA(), IdentifiedBy: []string{"repository_id"}}
}

// trusting returns once each issuer's first fetch is over.
func trusting(t testing.TB, before Verifier, issuers map[string]table.Issuer) Verifier {
	v := before.Next(t.Context(), table.Config{URL: audience, Issuers: issuers}, slog.New(slog.DiscardHandler))
	for _, keys := range v.issuers {
		<-keys.tried
	}
	return v
}

func check(t testing.TB, v Verifier, token string) error {
	_, err := v.Verify(t.Context(), secret.New(token), time.Now())
	return err
}

func TestNoForgeryIsAcceptedAndNoErrorQuotesIt(t *testing.T) {
	github := start(t)
	for name, setting := range map[string]table.Issuer{"discovery": discovered(github), "jwks": {URL: github.URL, JWKS: github.JWKS()}} {
		v := trusting(t, Verifier{}, map[string]table.Issuer{"github": setting})
		require.NoError(t, check(t, v, github.Token(audience, job)), name)
		forgeries := github.Forgeries(audience, job, start(t))
		forgeries["a token from a gateway"] = github.Token(audience, issuer.Claims{"kubernetes.io": issuer.Claims{"secret": issuer.Claims{"name": "latchkey-login-ci"}}})
		forgeries["a long one"] = github.Token(audience, issuer.Claims{"padding": strings.Repeat("x", MaxLength)})
		for wrong, token := range forgeries {
			err := check(t, v, token)
			require.Error(t, err, wrong)
			require.NotContains(t, err.Error(), strings.Split(token, ".")[1][:20], wrong)
		}
	}
}

func TestAnIssuerOrAnAudienceMayEndInASlash(t *testing.T) {
	github := start(t)
	v := trusting(t, Verifier{}, map[string]table.Issuer{"github": discovered(github)})
	require.NoError(t, check(t, v, github.Token(audience+"/", issuer.Claims{"iss": github.URL + "/"})))
	require.NoError(t, check(t, v, github.Token("", issuer.Claims{"aud": []string{"other", audience}})))
}

func TestOnlyStringsAreClaimsAndEachHasOnePath(t *testing.T) {
	var payload map[string]any
	require.NoError(t, json.Unmarshal([]byte(`{"sub": "a", "id": 4711, "ids": ["4711"], "on": true, "none": null,
		"kubernetes.io": {"namespace": "ci", "pod": {"name": "p"}}, "a/b": "one", "a": {"b": "two"}}`), &payload))
	require.Equal(t, map[string]string{"sub": "a", "kubernetes.io/namespace": "ci", "kubernetes.io/pod/name": "p"}, flatten(payload))
}

func TestTwoClustersWithOneURLAreToldApartByTheirKeys(t *testing.T) {
	const shared = "https://kubernetes.default.svc"
	east, west := start(t), start(t)
	v := trusting(t, Verifier{}, map[string]table.Issuer{"east": {URL: shared, JWKS: east.JWKS()}, "west": {URL: shared, JWKS: west.JWKS()}})
	proof, err := v.Verify(t.Context(), secret.New(west.Token(audience, issuer.Claims{"iss": shared})), time.Now())
	require.NoError(t, err)
	require.Len(t, proof.Issuers, 1)
	require.Contains(t, proof.Issuers, "west")
}

func TestANewKeyIsFollowedAndAWithdrawnOneIsDropped(t *testing.T) {
	github := start(t)
	v, old := trusting(t, Verifier{}, map[string]table.Issuer{"github": discovered(github)}), github.Token(audience, job)
	github.AddKey()
	require.NoError(t, check(t, v, github.Token(audience, job)))
	require.NoError(t, check(t, v, old))

	github.WithdrawOldKeys()
	v.issuers["github"].refresh(t.Context(), always)
	require.Error(t, check(t, v, old))
}

func TestAStreamOfUnknownKeyIDsIsNoStreamOfFetches(t *testing.T) {
	github, key := start(t), start(t).Key()
	v := trusting(t, Verifier{}, map[string]table.Issuer{"github": discovered(github)})
	// With no refill, the count does not depend on how long this takes.
	v.issuers["github"].onDemand.SetLimit(rate.Every(time.Hour))
	var callers sync.WaitGroup
	var accepted atomic.Int32
	for i := range 100 {
		key.KeyID = fmt.Sprint(i)
		token := issuer.Sign(jose.SigningKey{Algorithm: jose.RS256, Key: key}, github.Claims(audience, job))
		callers.Go(func() {
			if check(t, v, token) == nil {
				accepted.Add(1)
			}
		})
	}
	callers.Wait()
	require.Zero(t, accepted.Load())
	require.EqualValues(t, 2, github.Fetches.Load())
	require.NoError(t, check(t, v, github.Token(audience, job)))
}

func TestTheKeysOutlastAnOutageAndAChangeOfOtherSettings(t *testing.T) {
	github, gitlab := start(t), start(t)
	v := trusting(t, Verifier{}, map[string]table.Issuer{"github": discovered(github)})
	github.Down.Store(true)
	gitlab.Down.Store(true)
	v.issuers["github"].refresh(t.Context(), always)
	v = trusting(t, v, map[string]table.Issuer{"github": discovered(github), "gitlab": discovered(gitlab)})
	require.Equal(t, map[string]bool{"github": false, "gitlab": false}, v.Reachable())
	require.NoError(t, check(t, v, github.Token(audience, job)))
	require.ErrorIs(t, check(t, v, gitlab.Token(audience, job)), ErrNoKeys)
}

func TestNothingIsFetchedThatATokenOrARedirectNames(t *testing.T) {
	github, stranger := start(t), start(t)
	options := (&jose.SignerOptions{EmbedJWK: true}).WithHeader("jku", stranger.URL+"/.well-known/jwks")
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.RS256, Key: stranger.Key()}, options)
	require.NoError(t, err)
	payload, err := json.Marshal(github.Claims(audience, job))
	require.NoError(t, err)
	signed, err := signer.Sign(payload)
	require.NoError(t, err)
	token, err := signed.CompactSerialize()
	require.NoError(t, err)

	// Every test server has the same certificate.
	moved := httptest.NewTLSServer(http.RedirectHandler(stranger.URL+"/.well-known/jwks", http.StatusFound))
	defer moved.Close()
	v := trusting(t, Verifier{}, map[string]table.Issuer{"github": discovered(github), "moved": {URL: moved.URL, CABundle: github.CA()}})
	require.Error(t, check(t, v, token))
	require.Error(t, check(t, v, stranger.Token(audience, job)))
	require.Zero(t, stranger.Fetches.Load())
}

func TestADiscoveryDocumentMustBeTheIssuersOwnAndLeadToHTTPS(t *testing.T) {
	github := start(t)
	for document, want := range map[string]string{
		`{"issuer": "https://other.test", "jwks_uri": "SELF/keys"}`: "is that of",
		`{"issuer": "SELF", "jwks_uri": "http://127.0.0.1:1/keys"}`: "no https URL",
		`{"issuer": "SELF", "jwks_uri": "SELF/keys"}`:               "no public signing key",
		`<html>`:                           "not JSON",
		strings.Repeat(" ", maxDocument+1): "too large",
	} {
		server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			fmt.Fprint(w, strings.ReplaceAll(document, "SELF", "https://"+r.Host))
		}))
		_, err := trusting(t, Verifier{}, map[string]table.Issuer{"odd": {URL: server.URL, CABundle: github.CA()}}).issuers["odd"].fetch(t.Context())
		require.ErrorContains(t, err, want)
		server.Close()
	}
}

func FuzzVerify(f *testing.F) {
	github := start(f)
	v := trusting(f, Verifier{}, map[string]table.Issuer{"github": {URL: github.URL, JWKS: github.JWKS()}})
	for _, token := range github.Forgeries(audience, job, start(f)) {
		f.Add(token)
	}
	f.Add("eyJhbGciOiJSUzI1NiIsImEiOltbW1tbW1tbW1tbW1tb.e30.")
	f.Fuzz(func(t *testing.T, token string) { require.Error(t, check(t, v, token)) })
}
