package gateway

import (
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/stretchr/testify/require"
	authenticationv1 "k8s.io/api/authentication/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/typed/core/v1/fake"
	clienttesting "k8s.io/client-go/testing"

	"github.com/latchkey-dev/latchkey/internal/gateway/exchange"
	"github.com/latchkey-dev/latchkey/internal/gateway/table"
	"github.com/latchkey-dev/latchkey/internal/kube/secret"
	"github.com/latchkey-dev/latchkey/testing/issuer"
)

const audience = "https://gateway.test"

var (
	deploy = exchange.Access{Namespace: "apps", Name: "deploy"}
	job    = issuer.Claims{"sub": "repo:a/b", "repository_id": "4711", "ref": "refs/heads/main", "run_id": "77"}
)

// rig is a handler over a fake API server, which shows only what is decided and asked for.
type rig struct {
	*handler
	t      *testing.T
	github *issuer.Issuer
	entry  table.Entry
	logged strings.Builder
	asked  []authenticationv1.TokenRequestSpec
	broken error
}

func newRig(t *testing.T) *rig {
	r := &rig{t: t, github: issuer.Start()}
	t.Cleanup(r.github.Close)
	api, log, now := &fake.FakeCoreV1{Fake: &clienttesting.Fake{}}, slog.New(slog.NewTextHandler(&r.logged, nil)), time.Now().Truncate(time.Second)
	api.AddReactor("create", "serviceaccounts", func(action clienttesting.Action) (bool, runtime.Object, error) {
		request := action.(clienttesting.CreateAction).GetObject().(*authenticationv1.TokenRequest)
		r.asked = append(r.asked, request.Spec)
		request.Status.Token = issuer.Sign(jose.SigningKey{Algorithm: jose.RS256, Key: r.github.Key()},
			issuer.Claims{"jti": "the-id", "iat": 1, "exp": 1 + *request.Spec.ExpirationSeconds})
		return true, request, r.broken
	})
	mirror := newMirror(log)
	r.handler = &handler{
		mirror: mirror, minter: newMinter(api), lastLogins: newLastLogins(nil, mirror, log), metrics: newMetrics(),
		log: log, now: func() time.Time { return now }, holders: ofHolders(), addresses: ofAddresses(),
	}
	given := table.Issuer{URL: r.github.URL, JWKS: r.github.JWKS(), IdentifiedBy: []string{"repository_id"}}
	r.put(table.Name, table.KeyConfig, table.Config{URL: audience, TTL: time.Hour, Server: "https://api.test", Issuers: map[string]table.Issuer{"github": given}})
	r.edit(func(entry *table.Entry) {
		*entry = table.Entry{Access: deploy, Account: types.NamespacedName{Namespace: "apps", Name: "deployer"}, Namespace: "apps", TTL: time.Hour, Logins: []table.Login{
			{Issuer: "github", IssuerURL: r.github.URL, Claims: table.Claims{"repository_id": {"9"}}, Anchor: "first", AnchorUID: "1"},
			{Issuer: "github", IssuerURL: r.github.URL, Claims: table.Claims{"repository_id": {"4711"}, "ref": {"refs/heads/*"}}, Anchor: "second", AnchorUID: "2"},
		}}
	})
	return r
}

func (r *rig) put(name, key string, value any) {
	encoded, err := json.Marshal(value)
	require.NoError(r.t, err)
	r.mirror.put(r.t.Context(), name, map[string]string{key: string(encoded)})
}

func (r *rig) edit(change func(*table.Entry)) {
	change(&r.entry)
	r.put(table.EntryName(deploy), table.KeyEntry, r.entry)
}

func (r *rig) post(body string) *httptest.ResponseRecorder {
	response := httptest.NewRecorder()
	r.ServeHTTP(response, httptest.NewRequestWithContext(r.t.Context(), http.MethodPost, exchange.Path, strings.NewReader(body)))
	return response
}

func (r *rig) offer(proof string, access exchange.Access) *httptest.ResponseRecorder {
	return r.post(exchange.Request{Proof: secret.New(proof), Access: access}.Form().Encode())
}

func (r *rig) proof(name string, value any) string {
	claims := r.github.Claims(audience, job)
	claims[name] = value
	return r.github.Token(audience, claims)
}

func (r *rig) logIn() (answer exchange.Answer) {
	response := r.offer(r.github.Token(audience, job), deploy)
	require.Equal(r.t, http.StatusOK, response.Code, r.logged.String())
	require.Equal(r.t, "no-store", response.Header().Get("Cache-Control"))
	require.NoError(r.t, json.Unmarshal(response.Body.Bytes(), &answer))
	return answer
}

func TestALoginIsBoundToItsOwnAnchorAndLogged(t *testing.T) {
	r := newRig(t)
	answer := r.logIn()
	require.Equal(t, exchange.Answer{
		AccessToken: answer.AccessToken, IssuedTokenType: exchange.TypeAccessToken, TokenType: "Bearer", ExpiresIn: 3600, Server: "https://api.test", Namespace: "apps",
	}, answer)
	require.Equal(t, []authenticationv1.TokenRequestSpec{{
		ExpirationSeconds: new(int64(3600)), BoundObjectRef: &authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: "Secret", Name: "second", UID: "2"},
	}}, r.asked)
	require.Regexp(t, `msg=login access=access/apps/deploy .*repository_id:4711 run_id:77 sub:repo:a/b.* issuer=github tokenID=the-id`, r.logged.String())
	require.NotContains(t, r.logged.String(), "eyJ")
	require.Equal(t, "repo:a/b", r.lastLogins.take(deploy).Subject)
}

func TestATokenLastsNoLongerThanThePolicyTheAccessOrItsEndAllow(t *testing.T) {
	for _, tc := range []struct {
		ttl, left   time.Duration
		asked, told int64
	}{
		{2 * time.Hour, 3 * time.Hour, 3600, 3600}, {20 * time.Minute, time.Hour, 1200, 1200}, {time.Hour, 15 * time.Minute, 900, 900}, {time.Hour, time.Second, 600, 1},
	} {
		r := newRig(t)
		r.edit(func(entry *table.Entry) { entry.TTL, entry.Deadline = tc.ttl, r.now().Add(tc.left) })
		require.Equal(t, tc.told, r.logIn().ExpiresIn)
		require.Equal(t, tc.asked, *r.asked[0].ExpirationSeconds)
	}
}

func TestEveryRefusalLooksTheSameAndTheLogSaysWhy(t *testing.T) {
	r := newRig(t)
	first := r.offer(r.proof("ref", "refs/heads/main"), exchange.Access{Name: "absent"})
	require.Equal(t, http.StatusBadRequest, first.Code)
	refuses := func(proof, why string) {
		t.Helper()
		r.logged.Reset()
		require.Equal(t, first, r.offer(proof, deploy), why)
		require.Contains(t, r.logged.String(), why)
	}
	refuses(r.proof("ref", "refs/pull/1"), `the claim ref is \"refs/pull/1\", and a login wants refs/heads/*`)
	refuses(r.proof("repository_id", 4711), "the claim repository_id is missing, or no string")
	refuses(r.proof("repository_id", []string{"4711"}), "the claim repository_id is missing, or no string")
	refuses(r.proof("aud", "https://github.test/a"), `has the audience \"https://github.test/a\"`)
	refuses(r.proof("exp", r.now().Unix()), "has expired")

	r.edit(func(entry *table.Entry) { entry.RevokedAt = r.now().Add(-time.Second) })
	refuses(r.proof("iat", r.now().Unix()-1), "from before the access was revoked")
	require.Empty(t, r.asked)
	require.Equal(t, http.StatusOK, r.offer(r.proof("iat", r.now().Unix()), deploy).Code)

	r.edit(func(entry *table.Entry) { entry.Logins[1].IssuerURL = "https://earlier.test" })
	refuses(r.github.Token(audience, job), "a login wants 9")
	r.edit(func(entry *table.Entry) { entry.Deadline = r.now() })
	refuses(r.github.Token(audience, job), "has ended")
	r.edit(func(entry *table.Entry) { entry.Access.Namespace = "other" })
	refuses(r.github.Token(audience, job), "no such access")
}

func TestANoisyCallerLocksNobodyElseOut(t *testing.T) {
	r := newRig(t)
	// With no refill, the counts do not depend on how long this takes. All callers have one address, as behind an Ingress.
	r.holders, r.addresses = newAllowances(0, 3), newAllowances(0, 3)
	for _, noise := range []string{"junk", r.proof("repository_id", "666"), r.proof("repository_id", "9")} {
		r.logged.Reset()
		limited := 0
		for range 10 {
			if response := r.offer(noise, deploy); response.Code == http.StatusTooManyRequests {
				require.Equal(t, "1", response.Header().Get("Retry-After"))
				limited++
			}
		}
		require.Equal(t, 7, limited)
		require.Equal(t, 3, strings.Count(r.logged.String(), "\n"), "nor does it fill the log")
		r.logIn()
	}
}

func TestARequestPastTheLimitIsNotRead(t *testing.T) {
	r := newRig(t)
	body := exchange.Request{Proof: secret.New(r.github.Token(audience, job)), Access: deploy}.Form().Encode() + "&padding="
	require.Equal(t, http.StatusOK, r.post(body+strings.Repeat("x", 32<<10-len(body))).Code)
	require.Equal(t, http.StatusRequestEntityTooLarge, r.post(body+strings.Repeat("x", 32<<10-len(body)+1)).Code)
}

func TestTroubleOfTheGatewaysOwnIsWorthAnotherTry(t *testing.T) {
	r := newRig(t)
	r.broken = errors.New("secrets \"second\" not found")
	response := r.offer(r.github.Token(audience, job), deploy)
	require.Equal(t, http.StatusServiceUnavailable, response.Code)
	require.NotContains(t, response.Body.String(), "second")

	r.broken = nil
	r.mirror.put(t.Context(), table.Name, nil)
	require.Equal(t, http.StatusServiceUnavailable, r.offer(r.github.Token(audience, job), deploy).Code)
}
