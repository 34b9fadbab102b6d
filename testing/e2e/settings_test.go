package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/latchkey-dev/latchkey/internal/kube/platform"
	"github.com/latchkey-dev/latchkey/internal/settings"
)

// give stores settings without the plugin. In Deckhouse it also hands the ModuleConfig on, as the controller would.
func (c cluster) give(settings string) {
	c.t.Helper()
	if inDeckhouse {
		c.apply("{apiVersion: deckhouse.io/v1alpha1, kind: ModuleConfig, metadata: {name: latchkey}, spec: {enabled: true, version: 1, settings: %s}}", settings)
	}
	c.configure(settings)
}

func (c cluster) set(arguments string) (said string) {
	c.t.Helper()
	_, said, err := c.tryPlugin("", "settings set "+arguments)
	require.NoError(c.t, err, said)
	if inDeckhouse {
		c.configure(c.kubectl("get", "moduleconfig/latchkey", "-o=jsonpath={.spec.settings}"))
	}
	return said
}

func (c cluster) awaitSettingsValid(want float64) {
	c.t.Helper()
	c.eventually(fmt.Sprint("latchkey_settings_valid to be ", want), func() bool { return c.metric("latchkey_settings_valid", "") == want })
}

func TestAMistakeInTheSettingsCostsNothing(t *testing.T) {
	t.Parallel()
	c := newFullCluster(t)
	if inDeckhouse {
		c.anyCRD("deckhouse.io", "v1alpha1", "ModuleConfig", "moduleconfigs", "Cluster")
	}
	c.start("")
	join, workload := c.joinSecret("worker", ""), c.workloadSecret("vm", "")
	c.readyAccess("ci", editApps)
	const good = "{nodeTokens: {ttl: 30d}, workloadTokens: {ttl: 30d}, clusterAccess: {enabled: false}}"
	c.give(good)
	join, workload = c.next(join), c.next(workload)
	c.eventually("the bindings to go", func() bool { return c.kubectl("get", "rolebindings", "-n", "apps", "-o=name") == "" })

	holder, edits := settings.Location(platform.Of(home)).Name, 0
	lastGoodHold := func(c cluster, named string) {
		c.awaitEvent(holder, "InvalidSettings", named)
		c.awaitSettingsValid(0)
		c.pluginFails("", "status --check", named)
		edits++
		before := c.secret(home, "join-worker")
		c.annotate("nodegroup/worker", fmt.Sprint("latchkey.dev/rotate=", edits))
		require.Greater(c.t, time.Until(c.expiry(c.next(before))), 29*24*time.Hour)
		require.True(c.t, c.logsIn(token(join)) && c.inMesh(workload))
		require.Empty(c.t, c.kubectl("get", "rolebindings", "-n", "apps", "-o=name"))
	}
	for _, tc := range []struct {
		mistake, named string
		// Deckhouse refuses these as they are written. Its hooks would get one only at a start.
		againstSchema bool
	}{
		{"{cluster: {caBundle: nonsense}}", "cluster.caBundle", false},
		{"{maxTTL: 5m}", "maxTTL is 5m", false},
		{"{nodeTokens: {tll: 2h}}", "nodeTokens.tll", true},
		{"nodeTokens: {ttl: 8h", "not a YAML mapping", true},
	} {
		if inDeckhouse && tc.named == "not a YAML mapping" {
			continue
		}
		c.step(tc.mistake, func(c cluster) {
			c.give(tc.mistake)
			if !inDeckhouse || !tc.againstSchema {
				lastGoodHold(c, tc.named)
			}
			if tc.againstSchema {
				c.stop()
				c.start("")
				c.awaitTicks("node-tokens", 1)
				lastGoodHold(c, tc.named)
			}
		})
	}
	c.step("set mends a mistake, merges, and says what it would revoke", func(c cluster) {
		c.pluginFails("", "settings get", "settings are invalid")
		if inDeckhouse {
			c.give(good)
		}
		require.Contains(c.t, c.set("verifyInterval=9m"), "This revokes nothing")
		c.awaitSettingsValid(1)
		require.Regexp(c.t, `ttl: 30d(?s:.*)verifyInterval: 9m`, c.plugin("settings get"))
		require.Contains(c.t, c.plugin("settings get --in-force"), "maxTTL: 365d")
		c.pluginFails("", "settings set nodeTokens.tll=1h", "nothing was changed")

		c.pluginFails("n\n", "settings set workloadTokens.ttl=1d", "workloadgroup/vm -n vm, in Secret vm/vm-token (LifetimeReduced)")
		for change, revoked := range map[string]string{
			"maxTTL=1d": "nodegroup/worker", "nodeTokens.extraGroups=[system:bootstrappers:a]": "(IdentityChanged)",
			"workloadTokens.audiences=[vault]": "(IdentityChanged)", "nodeTokens.enabled=false": "(Disabled)",
		} {
			require.Contains(c.t, c.set(change+" --dry-run"), revoked)
		}
		c.awaitTicks("workload-tokens", 1)
		require.True(c.t, c.logsIn(token(join)) && c.inMesh(workload))

		require.NotContains(c.t, c.set("workloadTokens.ttl=1d --yes"), "nodegroup")
		c.awaitOutOfMesh(workload)
		require.True(c.t, c.logsIn(token(join)))
	})
	if inDeckhouse {
		return
	}
	c.step("a deleted ConfigMap is no wish for the defaults", func(c cluster) {
		c.kubectl("delete", "-n", home, "configmap/addon-operator")
		c.kubectl("wait", "--for=create", "-n", home, "configmap/addon-operator", "--timeout="+patience.String())
		c.stop()
		c.kubectl("delete", "-n", home, "configmap/addon-operator")
		c.start("")
		require.Contains(c.t, c.plugin("settings get"), "30d")
		require.NotNil(c.t, c.tokenSecret(join))
	})
	c.step("get prints what is stored", func(c cluster) {
		const stored = "workloadTokens:\n  allowedAudiences:\n  - devnull\n"
		c.configure(stored)
		require.Equal(c.t, stored, c.plugin("settings get"))
	})
	c.step("an empty file erases nothing", func(c cluster) {
		empty := filepath.Join(c.t.TempDir(), "settings.yaml")
		require.NoError(c.t, os.WriteFile(empty, nil, 0o600))
		said, err := exec.CommandContext(c.t.Context(), program("latchkey"), "run", "--kubeconfig", c.Kubeconfig, "--settings", empty).CombinedOutput()
		require.Error(c.t, err)
		require.Contains(c.t, string(said), "it has no settings")
		c.pluginFails("", "settings check "+empty, "it has no settings")
		c.pluginFails("nodeTokens: {approval: Manual}", "settings check --deckhouse -", "cannot be Manual")
	})
}
