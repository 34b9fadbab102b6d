package hooks

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/latchkey-dev/latchkey/testing/harness"
)

// forgetSettings leaves a cluster that has never had valid settings.
func forgetSettings(h *harness.Harness) {
	h.Remove("{apiVersion: v1, kind: ConfigMap, metadata: {name: latchkey-settings, namespace: " + h.Platform.Namespace + "}}")
}

var mistakes = []string{
	"nodeTokens: {tll: 2h}", "cluster: {caBundle: nonsense}", "maxTTL: 5m", "clusterAccess: {ttl: 1m}", "nodeTokens: {readers: {a: [{kind: Robot}]}}",
}

func TestAMistakeInTheSettingsStopsNoRenewalAndRevokesNothing(t *testing.T) {
	for _, mistake := range mistakes {
		forEachSubject(t, func(t *testing.T, s subject) {
			h := s.start(t, s.source("")).Settings("maxTTL: 3h").Settle()
			first := s.published(h)
			require.Empty(t, h.Settings(mistake).Run().Writes, mistake)

			renewed := s.published(h.After(2 * time.Hour).Run())
			require.Equal(t, "Due", why(renewed), mistake)
			require.Equal(t, "2030-01-01T17:00:00Z", renewed.Annotations["latchkey.dev/expires-at"], "the last good maxTTL holds")
			require.True(t, s.works(h, token(first)) && s.works(h, token(renewed)))
		})
	}
}

func TestAMistakeBringsNoDisabledCapabilityBack(t *testing.T) {
	for _, remembered := range []bool{true, false} {
		h := accesses(t, ci("")).Settle().Settings("clusterAccess: {enabled: false}").Settle()
		if !remembered {
			forgetSettings(h)
		}
		h.Settings("{clusterAccess: {enabled: false}, cluster: {caBundle: nonsense}}").Settle()
		require.Empty(t, boundRoles(h))
	}
}

func TestHelmGetsTheLastGoodSettings(t *testing.T) {
	h := harness.New(t, Discovery).Settings("nodeTokens: {enabled: false, approval: Manual}").Run()
	h.Settings("{nodeTokens: {approval: Always}, maxTTL: 5m}").Run()
	require.JSONEq(t, `{"enabled": false, "approval": "Manual"}`, h.Value("latchkey.internal.joins"))
}

func TestDeckhousesRegistryCredentialIsNotKept(t *testing.T) {
	h := harness.New(t, Discovery).Settings("registry: {dockercfg: SECRET}").Run()
	kept := harness.Find[corev1.ConfigMap](h, "latchkey", "latchkey-settings").Data["settings"]
	require.Contains(t, kept, "maxTTL")
	require.NotContains(t, kept, "SECRET")
}
