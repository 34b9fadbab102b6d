package schema_test

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/flant/addon-operator/pkg/values/validation"
	"github.com/go-openapi/spec"
	"github.com/stretchr/testify/require"

	"github.com/latchkey-dev/latchkey/internal/capability/builtin"
	"github.com/latchkey-dev/latchkey/internal/kube/platform"
	"github.com/latchkey-dev/latchkey/internal/settings"
	"github.com/latchkey-dev/latchkey/internal/settings/duration"
	"github.com/latchkey-dev/latchkey/internal/settings/inforce"
	"github.com/latchkey-dev/latchkey/internal/settings/schema"
)

var standalone = builtin.List.Rules(platform.Standalone("latchkey"))

func TestEverySettingHasADescriptionAndADefault(t *testing.T) {
	schemas, err := schema.Load()
	require.NoError(t, err)
	var walk func(path string, parent spec.Schema)
	walk = func(path string, parent spec.Schema) {
		for name, setting := range parent.Properties {
			require.NotEmpty(t, setting.Description, path+name)
			require.NotNil(t, setting.Default, path+name)
			switch name {
			case "ttl", "maxTTL", "verifyInterval", "renewBefore":
				require.Equal(t, duration.Pattern, strings.TrimPrefix(setting.Pattern, "^$|"), path+name)
				require.EqualValues(t, duration.MaxLength, *setting.MaxLength, path+name)
			}
			walk(path+name+".", setting)
		}
	}
	root := *schemas.Schemas[validation.ConfigValuesSchema]
	require.NotEmpty(t, root.Properties)
	walk("", root)
}

func TestBadSettingsAreRefusedByName(t *testing.T) {
	for settings, want := range map[string]string{
		"nodeToken: {}":                                 `unknown field "nodeToken"`,
		"nodeTokens: {TTL: 1h}":                         `unknown field "nodeTokens.TTL"`,
		"internal: {}":                                  "internal in body is a forbidden property",
		"nodeTokens: {ttl: 0s}":                         "nodeTokens.ttl",
		"nodeTokens: {ttl: 3600}":                       "ttl",
		"nodeTokens: {renewBefore: 4h}":                 "nodeTokens.renewBefore is 4h",
		"nodeTokens: {approval: Never}":                 "nodeTokens.approval",
		"nodeTokens: {extraGroups: ['system:masters']}": "nodeTokens.extraGroups",
		"nodeTokens: {readers: {a: [{kind: Robot}]}}":   "nodeTokens.readers.a",
		"cluster: {externalURL: 'http://a'}":            "cluster.externalURL",
		"cluster: {caBundle: nonsense}":                 "cluster.caBundle",
		"requestsPerSecond: 99":                         "requestsPerSecond",
		"maxTTL: 599s":                                  "maxTTL is 9m59s, and workloadTokens can have no token shorter than 10m",
		"nodeTokens: {ttl: 8h":                          "not a YAML mapping",
		"# nothing\n":                                   "it has no settings",
		"nodeTokens: {readers: {a: [{kind: ServiceAccount, name: A}]}}": "nodeTokens.readers.a",
		"verifyInterval: 0s":          "verifyInterval",
		"maxTTL: 1h\nmaxTTL: 2h":      `"maxTTL" already set`,
		"maxTTL: 1h\n---\nmaxTTL: 2h": "more than one YAML document",
	} {
		_, err := schema.Clean([]byte(settings), standalone)
		require.ErrorContains(t, err, want, settings)
	}
}

func TestAGatewayThatCouldLetAStrangerInIsRefused(t *testing.T) {
	const github = "url: 'https://issuer.test', identifiedBy: [repository_id]"
	issuer := func(fields string) string { return "issuers: {github: {" + fields + "}}" }
	for section, want := range map[string]string{
		"enabled: true":                          "gateway.url: must be the https URL",
		"url: 'http://gateway.test'":             "gateway.url",
		"ttl: 599s":                              "gateway.ttl must be at least 10m",
		"certificateSecret: latchkey-gateway-ca": "gateway.certificateSecret",
		"issuers: {'https://issuer.test': {" + github + "}}":                     "must be a short name",
		issuer("url: 'https://issuer.test'"):                                     "gateway.issuers.github.identifiedBy: name the claims",
		issuer("url: 'https://issuer.test', identifiedBy: [sub, aud]"):           "gateway.issuers.github.identifiedBy",
		issuer("url: 'http://issuer.test', identifiedBy: [sub]"):                 "gateway.issuers.github.url",
		issuer(github + ", caBundle: nonsense"):                                  "gateway.issuers.github.caBundle",
		issuer(github + ", jwks: nonsense"):                                      "gateway.issuers.github.jwks: must be a JSON Web Key Set",
		issuer(github + `, jwks: '{"keys": [{"kty": "oct", "k": "c2VjcmV0"}]}'`): "give only public keys",
	} {
		_, err := schema.Clean([]byte("gateway: {"+section+"}"), standalone)
		require.ErrorContains(t, err, want, section)
	}
}

func TestSettingsAsPeopleSaveThemMeanTheSame(t *testing.T) {
	values := func(settings string) string {
		clean, err := schema.Clean([]byte(settings), standalone)
		require.NoError(t, err, settings)
		parsed, err := schema.Values(clean)
		require.NoError(t, err)
		encoded, err := json.Marshal(parsed)
		require.NoError(t, err)
		return string(encoded)
	}
	for _, settings := range []string{
		"\ufeffmaxTTL: 30d\r\n",
		"---\n# comment\n---\nmaxTTL: 30d\n---\n",
		"maxTTL: 30d\ncluster:\n  # externalURL: https://a\n",
		`{"maxTTL": "30d"}`,
	} {
		require.Equal(t, values("maxTTL: 30d"), values(settings))
	}
}

func TestAShortMaxTTLIsValidIfOnlyNodeTokensAreOn(t *testing.T) {
	const others = "workloadTokens: {enabled: false}, clusterAccess: {enabled: false}, invitations: {enabled: false}"
	require.Nil(t, schema.Check([]byte("{maxTTL: 5m, "+others+"}"), standalone).Mistake)
}

func TestAMistakeInTheConfigMapLeavesTheModuleAsItWas(t *testing.T) {
	for name, tc := range map[string]struct {
		data        map[string]string
		wasOff, off bool
		mistake     string
	}{
		"no key enables":            {wasOff: true},
		"a flag as people type it":  {data: map[string]string{schema.KeyEnabled: "False\n"}, off: true},
		"bad settings hide no flag": {data: map[string]string{schema.KeyEnabled: "false", "latchkey": "{"}, off: true, mistake: "not a YAML mapping"},
		"a bad flag while off":      {data: map[string]string{schema.KeyEnabled: "flase"}, wasOff: true, off: true, mistake: "latchkeyEnabled"},
		"a bad flag while on":       {data: map[string]string{schema.KeyEnabled: "flase"}, mistake: "latchkeyEnabled"},
		"a misspelt key":            {data: map[string]string{"latchkeyenabled": "false"}, wasOff: true, off: true, mistake: `"latchkeyenabled"`},
	} {
		given := schema.CheckConfigMap(tc.data, tc.wasOff, standalone)
		require.Equal(t, tc.off, given.Off, name)
		if tc.mistake == "" {
			require.Nil(t, given.Mistake, name)
		} else {
			require.ErrorContains(t, given.Mistake, tc.mistake, name)
		}
	}
}

func TestKeptSettingsComeBackWhole(t *testing.T) {
	const given = "{maxTTL: 30d, nodeTokens: {enabled: false, readers: {a.b: [{kind: User, name: c}]}}, " +
		"gateway: {issuers: {github: {url: 'https://issuer.test', identifiedBy: [repository_id]}}}}"
	good := schema.Check([]byte(given), standalone)
	kept := settings.Kept{}.After(good).After(schema.Check([]byte("{"), standalone))
	require.Equal(t, good, inforce.Of(settings.Invalid(errors.New("a mistake")), kept, standalone))
	written, err := schema.Written(kept)
	require.NoError(t, err)
	require.YAMLEq(t, given, string(written))
}

func TestAssignmentsMerge(t *testing.T) {
	section, err := schema.Read([]byte("{maxTTL: 30d, nodeTokens: {ttl: 1h, tll: 2h, extraGroups: [a]}}"))
	require.NoError(t, err)
	for _, text := range []string{
		"nodeTokens.ttl=8h", "nodeTokens.tll=null", "nodeTokens.extraGroups=[b]", "invitations.enabled = false",
		"nodeTokens.readers.a.b=[{kind: User, name: c}]", "cluster.caBundle=-----BEGIN\nAA==\n", `gateway.issuers.edge.jwks={"keys": []}`,
	} {
		change, err := schema.Assignment(text)
		require.NoError(t, err)
		schema.Merge(section, change)
	}
	schema.DropEmpty(section)
	merged, err := json.Marshal(section)
	require.NoError(t, err)
	require.JSONEq(t, `{"maxTTL": "30d", "invitations": {"enabled": false}, "cluster": {"caBundle": "-----BEGIN\nAA==\n"},
		"gateway": {"issuers": {"edge": {"jwks": "{\"keys\": []}"}}},
		"nodeTokens": {"ttl": "8h", "extraGroups": ["b"], "readers": {"a.b": [{"kind": "User", "name": "c"}]}}}`, string(merged))

	for text, want := range map[string]string{"nodeTokens": "is not KEY=VALUE", "a..b=1": "is not KEY=VALUE", "nodeTokens=": "has no value", "a=[": "not YAML"} {
		_, err := schema.Assignment(text)
		require.ErrorContains(t, err, want)
	}
}

func FuzzCheckedSettingsStayValid(f *testing.F) {
	f.Add("nodeTokens: {ttl: 1h, readers: {a: [{kind: User, name: b}]}}")
	f.Add("maxTTL: 1w\ncluster:\n  externalURL: https://a\n")
	f.Fuzz(func(t *testing.T, settings string) {
		if clean, err := schema.Clean([]byte(settings), standalone); err == nil {
			_, err = schema.Clean(clean, standalone)
			require.NoError(t, err)
		}
	})
}
