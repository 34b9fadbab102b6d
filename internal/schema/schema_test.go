package schema

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/flant/addon-operator/pkg/values/validation"
	"github.com/go-openapi/spec"
	"github.com/stretchr/testify/require"

	"github.com/latchkey-dev/latchkey/internal/duration"
)

func TestEverySettingHasADescriptionAndADefault(t *testing.T) {
	schemas, err := Load()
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
		"verifyInterval: 0s":                            "verifyInterval",
		"maxTTL: 1h\nmaxTTL: 2h":                        `"maxTTL" already set`,
		"maxTTL: 1h\n---\nmaxTTL: 2h":                   "more than one YAML document",
	} {
		_, err := Check([]byte(settings))
		require.ErrorContains(t, err, want, settings)
	}
}

func TestSettingsAsPeopleSaveThemMeanTheSame(t *testing.T) {
	values := func(settings string) string {
		clean, err := Check([]byte(settings))
		require.NoError(t, err, settings)
		parsed, err := Values(clean)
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
	require.Equal(t, values("{}"), values(""))
}

func FuzzCheckedSettingsStayValid(f *testing.F) {
	f.Add("nodeTokens: {ttl: 1h, readers: {a: [{kind: User, name: b}]}}")
	f.Add("maxTTL: 1w\ncluster:\n  externalURL: https://a\n")
	f.Fuzz(func(t *testing.T, settings string) {
		if clean, err := Check([]byte(settings)); err == nil {
			_, err = Check(clean)
			require.NoError(t, err)
		}
	})
}
