package hooks

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/engine/account"
	"github.com/latchkey-dev/latchkey/internal/gateway/exchange"
	"github.com/latchkey-dev/latchkey/internal/gateway/table"
	"github.com/latchkey-dev/latchkey/testing/harness"
)

const (
	tokenPolicy = "tokenrequest.latchkey.dev"
	withGitHub  = "gateway: {enabled: true, url: 'https://gateway.test', issuers: {github: {url: 'https://issuer.test', identifiedBy: [repository_id]}}}"
	fromMain    = "{issuer: github, claims: {repository_id: '4711', ref: refs/heads/main}}"
	fromOther   = "{issuer: github, claims: {repository_id: '9'}}"
)

// door is an access with logins, of one kind on one platform.
type door struct {
	*harness.Harness
	t      *testing.T
	access exchange.Access
	yaml   func(annotations string, spec ...string) string
}

func forEachDoor(t *testing.T, test func(*testing.T, door)) {
	ofCluster := func(annotations string, spec ...string) string {
		return accessYAML("ci", annotations, append(spec, editApps)...)
	}
	ofTeam := func(annotations string, spec ...string) string {
		return ownAccessYAML(annotations, append(spec, asDeployer)...)
	}
	for name, start := range map[string]func(*testing.T) door{
		"ClusterAccess": func(t *testing.T) door { return door{accesses(t), t, exchange.Access{Name: "ci"}, ofCluster} },
		"in Deckhouse":  func(t *testing.T) door { return door{deckhouseAccesses(t), t, exchange.Access{Name: "ci"}, ofCluster} },
		"Access": func(t *testing.T) door {
			return door{team(t), t, exchange.Access{Namespace: "apps", Name: "deploy"}, ofTeam}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d := start(t)
			if !d.Platform.AccountsApart() {
				d.Apply(inForce(tokenPolicy))
			}
			d.Settings(withGitHub).Apply(
				fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: latchkey-gateway, namespace: %s}, data: {config: '{}'}}", d.Platform.Namespace))
			test(t, d)
		})
	}
}

func logins(each ...string) string { return "logins: [" + strings.Join(each, ", ") + "]" }

// ask applies the access, and returns what the gateway is then given.
func (d door) ask(annotations string, spec ...string) table.Entry {
	d.Apply(d.yaml(annotations, spec...))
	d.Settle()
	return d.entry()
}

func (d door) entry() (entry table.Entry) {
	if stored := harness.Find[corev1.ConfigMap](d.Harness, d.Platform.Namespace, table.EntryName(d.access)); stored != nil {
		require.NoError(d.t, json.Unmarshal([]byte(stored.Data[table.KeyEntry]), &entry))
	}
	return entry
}

// alive says of each login whether a token that was given out under this entry would still work.
func (d door) alive(entry table.Entry) (alive []bool) {
	require.NotEmpty(d.t, entry.Logins)
	for _, login := range entry.Logins {
		anchor := d.Secret(entry.Account.Namespace, login.Anchor)
		alive = append(alive, anchor != nil && anchor.UID == login.AnchorUID)
	}
	return alive
}

func (d door) status() v1alpha1.ClusterAccessStatus {
	if d.access.Namespace != "" {
		return harness.Find[v1alpha1.Access](d.Harness, d.access.Namespace, d.access.Name).Status
	}
	return harness.Find[v1alpha1.ClusterAccess](d.Harness, "", d.access.Name).Status
}

func (d door) ready() string {
	condition := meta.FindStatusCondition(d.status().Conditions, "Ready")
	return condition.Reason + ": " + condition.Message
}

// mayMint are the rules that the gateway has been given.
func (d door) mayMint() (rules []rbacv1.PolicyRule) {
	var roles rbacv1.RoleList
	d.List(&roles)
	for _, role := range roles.Items {
		rules = append(rules, role.Rules...)
	}
	return rules
}

func TestALoginIsGivenToTheGatewayInOneRunWithTheRightToMintForIt(t *testing.T) {
	forEachDoor(t, func(t *testing.T, d door) {
		d.Apply(d.yaml("", logins(fromMain)))
		d.Run()
		entry := d.entry()
		require.Equal(t, []bool{true}, d.alive(entry))
		require.Equal(t, table.Claims{"repository_id": {"4711"}, "ref": {"refs/heads/main"}}, entry.Logins[0].Claims)
		require.Equal(t, time.Hour, entry.TTL)
		require.Equal(t, "apps", entry.Namespace)
		require.Equal(t, d.status().Account, "system:serviceaccount:"+entry.Account.Namespace+":"+entry.Account.Name)
		require.Equal(t, []rbacv1.PolicyRule{
			{APIGroups: []string{""}, Resources: []string{"serviceaccounts/token"}, ResourceNames: []string{entry.Account.Name}, Verbs: []string{"create"}},
			{APIGroups: []string{"latchkey.dev"}, Resources: []string{"anchors/" + entry.Account.Name},
				ResourceNames: []string{string(entry.Logins[0].AnchorUID)}, Verbs: []string{"use"}},
		}, d.mayMint())
		require.Regexp(t, "^Ready", d.ready())
		require.Equal(t, 1.0, d.Gauge("latchkey_credential_ready")[d.access.Name])
		require.Empty(t, d.Settings(withGitHub+"\nverifyInterval: 10s").After(time.Hour).Run().Writes)
		require.Empty(t, d.Operations)
	})
}

func TestOnlyTheTokensThatALoginNoLongerCoversAreKilled(t *testing.T) {
	const branches = "{issuer: github, claims: {repository_id: '4711', ref: [refs/heads/main, refs/tags/v*]}}"
	with := func(old, changed string) string { return strings.Replace(branches, old, changed, 1) }
	forEachDoor(t, func(t *testing.T, d door) {
		for name, tc := range map[string]struct {
			after []string
			alive []bool
		}{
			"reordered":                {[]string{fromOther, branches}, []bool{true, true}},
			"typed otherwise":          {[]string{"{issuer: ' github', claims: {/repository_id: 4711, ref: [refs/tags/v*, 'refs/heads/main ']}}", fromOther}, []bool{true, true}},
			"given another value":      {[]string{with("v*", "v*, refs/heads/next"), fromOther}, []bool{true, true}},
			"given a shorter prefix":   {[]string{with("refs/tags/v*", "refs/*"), fromOther}, []bool{true, true}},
			"rid of a claim":           {[]string{"{issuer: github, claims: {repository_id: '4711'}}", fromOther}, []bool{true, true}},
			"joined by a wider one":    {[]string{"{issuer: github, claims: {repository_id: ['4711', '9']}}", branches, fromOther}, []bool{true, true}},
			"rid of a value":           {[]string{fromMain, fromOther}, []bool{false, true}},
			"given a longer prefix":    {[]string{with("v*", "v1*"), fromOther}, []bool{false, true}},
			"given its prefix, whole":  {[]string{with("v*", "v"), fromOther}, []bool{false, true}},
			"given another claim":      {[]string{with("ref:", "environment: prod, ref:"), fromOther}, []bool{false, true}},
			"given another issuer":     {[]string{with("github", "gitlab"), fromOther}, []bool{false, true}},
			"removed":                  {[]string{branches}, []bool{true, false}},
			"removed, with the others": {nil, []bool{false, false}},
		} {
			before := d.ask("", logins(branches, fromOther))
			d.ask("", logins(tc.after...))
			require.Equal(t, tc.alive, d.alive(before), name)
		}
	})
}

func TestWhatWasGivenOutWhileALoginWasWiderDiesWhenItIsNarrowedAgain(t *testing.T) {
	forEachDoor(t, func(t *testing.T, d door) {
		d.ask("", logins(fromMain))
		wide := d.ask("", logins("{issuer: github, claims: {repository_id: '4711'}}"))
		require.Equal(t, []bool{true}, d.alive(d.ask("", logins(fromMain))))
		require.Equal(t, []bool{false}, d.alive(wide))
	})
}

func TestWhatEndsTheTokensOfLogins(t *testing.T) {
	change := func(old, changed string) func(door) {
		return func(d door) { d.Settings(strings.Replace(withGitHub, old, changed, 1)) }
	}
	for name, tc := range map[string]struct {
		change func(door)
		reason string
	}{
		"revoke":                  {func(d door) { d.Apply(d.yaml("latchkey.dev/revoke: '1'", logins(fromMain))) }, "Ready"},
		"suspend":                 {func(d door) { d.Apply(d.yaml("latchkey.dev/suspend: 'true'", logins(fromMain))) }, "Suspended"},
		"the end":                 {func(d door) { d.After(2 * time.Hour) }, "Ended"},
		"deleting the access":     {func(d door) { d.Remove(d.yaml("")) }, ""},
		"making it again":         {func(d door) { d.Remove(d.yaml("")); d.Apply(d.yaml("", logins(fromMain))) }, "Ready"},
		"a shorter ttl":           {func(d door) { d.Apply(d.yaml("", logins(fromMain), "ttl: 59m")) }, "Ready"},
		"a shorter gateway.ttl":   {change("enabled: true", "enabled: true, ttl: 59m"), "Ready"},
		"a shorter maxTTL":        {change("gateway:", "maxTTL: 59m\ngateway:"), "Ready"},
		"another issuer URL":      {change("issuer.test", "other.test"), "Ready"},
		"another identifiedBy":    {change("repository_id", "sub"), "InvalidSpec"},
		"turning the gateway off": {change("true", "false"), "GatewayDisabled"},
		"turning accesses off":    {change("gateway:", "clusterAccess: {enabled: false}\ngateway:"), "Disabled"},
		"disabling the module":    {func(d door) { d.Use(Disable) }, ""},
		"losing the ledger":       {func(d door) { d.Delete(ledgerOf(d.Harness)) }, "Ready"},
	} {
		t.Run(name, func(t *testing.T) {
			forEachDoor(t, func(t *testing.T, d door) {
				before := d.ask("", logins(fromMain), "expiresAt: '2030-01-01T14:00:00Z'")
				// A tenant can do all this to an anchor beside their account.
				anchor := d.Secret(before.Account.Namespace, before.Logins[0].Anchor)
				if anchor.Finalizers = []string{"example.com/hold"}; name != "losing the ledger" {
					anchor.Labels, anchor.Annotations = nil, nil
				}
				d.Put(anchor)
				tc.change(d)
				d.Run()
				require.Equal(t, []bool{false}, d.alive(before))
				if tc.reason != "" {
					require.Regexp(t, "^"+tc.reason, d.ready())
				}
				if d.Settle(); tc.reason == "Ready" {
					require.Equal(t, []bool{true}, d.alive(d.entry()))
					require.Len(t, d.Secrets(account.AnchorType), 1)
				} else {
					require.Zero(t, d.entry())
					require.Empty(t, d.mayMint())
				}
			})
		})
	}
}

func TestTheTimeOfTheLastRevokeOutlivesItsAnnotationAndTheLedger(t *testing.T) {
	forEachDoor(t, func(t *testing.T, d door) {
		require.Zero(t, d.ask("", logins(fromMain)).RevokedAt)
		d.After(time.Minute)
		revokedAt := harness.Start.Add(time.Minute)
		require.Equal(t, revokedAt, d.ask("latchkey.dev/revoke: '1'", logins(fromMain)).RevokedAt)
		require.Equal(t, "1", d.status().Logins.LastHandledRevoke)

		d.After(time.Minute).Apply(d.yaml("latchkey.dev/suspend: 'true'", logins(fromMain)))
		d.Settle()
		require.Equal(t, revokedAt, d.ask("", logins(fromOther)).RevokedAt)
		d.Delete(ledgerOf(d.Harness))
		d.Settle()
		require.Equal(t, revokedAt, d.entry().RevokedAt)
	})
}

func TestARevocationOfLoginsThatFailsSaysSoAndLetsNobodyIn(t *testing.T) {
	forEachDoor(t, func(t *testing.T, d door) {
		before := d.ask("", logins(fromMain))
		d.Refuse = forbid("delete Secret/" + before.Account.Namespace + "/" + table.AnchorPrefix)
		d.Apply(d.yaml("latchkey.dev/revoke: '1'", logins(fromMain)))
		d.Run()
		require.Regexp(t, "^RevokeFailed: the tokens of a login still work", d.ready())
		require.Empty(t, d.status().Logins.LastHandledRevoke)
		require.Zero(t, d.entry())

		d.Remove(d.yaml(""))
		require.Equal(t, 1.0, d.Run().Gauge("latchkey_credential_problem")[d.access.Name], "the alert outlives the access")
		require.Contains(t, d.Warnings(d.access.Name), "RevokeFailed")
		d.Refuse = nil
		require.Empty(t, d.Run().Gauge("latchkey_credential_problem"))
		require.Equal(t, []bool{false}, d.alive(before))
	})
}

func TestACrashAfterAnyWriteLeavesNoLoginTokenUnrevoked(t *testing.T) {
	forEachDoor(t, func(t *testing.T, d door) {
		for survived := range 16 {
			before := d.ask("", logins(fromMain))
			d.After(time.Minute).Apply(d.yaml(fmt.Sprintf("latchkey.dev/revoke: '%d'", survived), logins(fromMain)))
			crashAfter(d.Harness, survived)
			d.After(time.Minute).Settle()
			require.Equal(t, []bool{false}, d.alive(before), survived)
			require.True(t, d.entry().RevokedAt.After(before.RevokedAt), survived)
			require.Len(t, d.Secrets(account.AnchorType), 1, survived)
		}
	})
}

func TestWithoutAdmissionOrTheGatewaysPolicyNobodyLogsInAndTokensLiveOn(t *testing.T) {
	forEachDoor(t, func(t *testing.T, d door) {
		before := d.ask("", logins(fromMain, fromOther))
		policy, _, _ := strings.Cut(inForce(tokenPolicy), "\n---\n")
		d.Remove(policy)
		d.Settle()
		require.Regexp(t, "^Pending: waiting for ValidatingAdmissionPolicy "+tokenPolicy, d.ready())
		require.Zero(t, d.entry())
		require.Empty(t, d.mayMint())
		d.Apply(policy)
		d.Settle()
		require.Equal(t, before, d.entry())

		for _, policy := range []string{accessPolicy, "clusteraccess.latchkey.dev"} {
			d.Apply(enforcedSince(policy, "2030-01-01T12:00:00Z"), enforcedInDeckhouse(policy, "2030-01-01T12:00:00Z"))
		}
		require.Zero(t, d.ask("", logins("{issuer: github, claims: {repository_id: ['4711', '666']}}")))
		require.Regexp(t, "^NotAdmitted", d.ready())
		require.Empty(t, d.mayMint())
		require.Equal(t, []bool{true, false}, d.alive(before), "it may still be narrowed")
	})
}

func TestASecretInThePlaceOfAnAnchorIsNotBoundTo(t *testing.T) {
	forEachDoor(t, func(t *testing.T, d door) {
		before := d.ask("", logins(fromMain))
		planted := fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {namespace: %s, name: %s}}", before.Account.Namespace, before.Logins[0].Anchor)
		d.Remove(planted)
		d.Apply(planted)
		d.Run()
		require.Regexp(t, "^GrantFailed: .* is not Latchkey's", d.ready())
		require.Empty(t, d.entry().Logins)
		require.Empty(t, d.mayMint())
	})
}

func TestAMistakeInALoginCostsOnlyThatLogin(t *testing.T) {
	forEachDoor(t, func(t *testing.T, d door) {
		for login, want := range map[string]string{
			"{issuer: gitlab, claims: {repository_id: '1'}}":                    `issuer: "gitlab" is not in the setting gateway.issuers, which has github`,
			"{issuer: github, claims: {ref: refs/heads/main}}":                  "claims: strangers have tokens of this issuer too, so give repository_id, with no *",
			"{issuer: github, claims: {repository_id: '*'}}":                    "claims: strangers",
			"{issuer: github, claims: {repository_id: ['1', '47*']}}":           "claims: strangers",
			"{issuer: github, claims: {repository_id: ''}}":                     "claims[repository_id]: give a value",
			"{issuer: github, claims: {repository_id: []}}":                     "claims[repository_id]: an empty list",
			"{issuer: github, claims: {repository_id: '1', ref: [null]}}":       "claims[ref]: give a value",
			"{issuer: github, claims: {repository_id: '1', ref: null}}":         "claims[ref]: give a value",
			"{issuer: github, claims: {repository_id: 1.5}}":                    "claims[repository_id]: put the value in quotes",
			"{issuer: github, claims: {repository_id: '1', ref: 'refs/*/a'}}":   "claims[ref]: a * can only be at the end",
			"{issuer: github, claims: {repository_id: '1', a: {b: c}}}":         "claims[a]: name a nested claim by its path",
			"{issuer: github, claims: {repository_id: '1', /repository_id: a}}": "claims[repository_id]: give each claim once",
		} {
			entry := d.ask("", logins(fromMain, login))
			require.Len(t, entry.Logins, 1, login)
			require.Contains(t, d.ready(), "InvalidSpec: spec.logins[1]."+want)
			require.Contains(t, d.Warnings(d.access.Name), want)
		}
		for length, served := range map[int]bool{4096: true, 4097: false} {
			long := fmt.Sprintf("{issuer: github, claims: {repository_id: %s}}", strings.Repeat("x", length-len(`repository_id""`)))
			require.Equal(t, served, len(d.ask("", logins(long)).Logins) == 1)
		}
	})
}

func TestTheHooksLeaveTheLastLoginAsTheGatewayWroteIt(t *testing.T) {
	h := team(t, deploy("")).Settle()
	h.Apply(deploy("latchkey.dev/rotate: '1'"))
	// The gateway writes between the snapshot and the status.
	h.Refuse = func(string) error {
		object := harness.Find[v1alpha1.Access](h, "apps", "deploy")
		object.Status.LastLogin = &v1alpha1.LastLogin{Issuer: "github", TokenID: "one"}
		h.PutStatus(object)
		return nil
	}
	require.NotEmpty(t, h.After(time.Minute).Run().Operations)
	require.Equal(t, "one", harness.Find[v1alpha1.Access](h, "apps", "deploy").Status.LastLogin.TokenID)
	require.Empty(t, h.Run().Operations)
}
