package e2e

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/yaml"

	"github.com/latchkey-dev/latchkey/testing/manual"
)

func TestAClusterThatIsBuiltFromGitNeedsNoAdmit(t *testing.T) {
	t.Parallel()
	c := newFullCluster(t)
	c.launch("")

	// No tool tries again this often. Each object is stored at the first moment at which the API server takes it.
	var refusals []string
	for _, manifest := range []string{
		accessYAML("first", editApps),
		"{apiVersion: latchkey.dev/v1alpha1, kind: ClusterInvitation, metadata: {name: first, namespace: fleet-default}, spec: {}}",
	} {
		object := &unstructured.Unstructured{}
		require.NoError(t, yaml.Unmarshal([]byte(manifest), object))
		require.NoError(t, wait.PollUntilContextTimeout(t.Context(), 20*time.Millisecond, patience, true, func(ctx context.Context) (bool, error) {
			err := c.Create(ctx, object)
			refusals = append(refusals, fmt.Sprint(err))
			return err == nil, nil
		}))
	}
	require.Contains(t, strings.Join(refusals, "\n"), "Latchkey is starting")
	c.awaitReady("clusteraccess/first")
	require.True(t, c.can(c.secret("ci", "first"), "get pods"))
	require.True(t, c.logsIn(c.agent("first").Token))
	require.Empty(t, c.events("first", "NotAdmitted"))

	c.step("admit --all takes what was stored while the policy was gone", admitAll)
	if inDeckhouse {
		return
	}
	c.step("the chart takes over from kustomize", func(c cluster) {
		c.configure("maxPerNamespace: 7")
		before := c.secret("ci", "first")
		c.shell("")("helm install latchkey deploy/chart --namespace latchkey --create-namespace --take-ownership")
		c.awaitTicks("cluster-access", 1)
		require.Contains(c.t, c.plugin("settings get"), "maxPerNamespace: 7")
		require.Equal(c.t, before, c.findSecret("ci", "first"))
	})
}

func admitAll(c cluster) {
	c.editor("stranger")
	resume := c.pause()
	c.kubectl("delete", "validatingadmissionpolicybinding/clusteraccess.latchkey.dev", sudo())
	c.eventually("the policy to lapse", func() bool { return c.applyAs("stranger", accessYAML("unchecked-a", editApps)) == nil })
	c.access("unchecked-b", editApps)
	resume()
	c.awaitCondition("unchecked-a", "Ready", "NotAdmitted")
	c.awaitCondition("unchecked-b", "Ready", "NotAdmitted")

	c.pluginFails("", "admit --all -A", "nothing was changed")
	require.Nil(c.t, c.findSecret("ci", "unchecked-a"))
	shown := c.plugin("admit --all -A --yes")
	require.Regexp(c.t, `(?s)Source: +clusteraccess/unchecked-a\nAsks for: +ClusterRole edit.*clusteraccess/unchecked-b admitted`, shown)
	require.NotContains(c.t, shown, "first")
	require.True(c.t, c.can(c.findSecret("ci", "unchecked-a"), "get pods"))
	require.True(c.t, c.can(c.findSecret("ci", "unchecked-b"), "get pods"))
	require.Empty(c.t, c.plugin("admit --all -A --yes"))
}

// TestTheManualForHelm runs Latchkey as a process, with the rights that the chart gives it.
func TestTheManualForHelm(t *testing.T) {
	onlyOn(t, !inDeckhouse)
	c := newFullCluster(t)
	c.host.Manifests, c.host.Flags = "", append([]string{"--leader-elect"}, c.host.Flags...)
	registry, stop := newRegistry()
	defer stop()
	run := c.shell(registry)
	section := func(heading string) []manual.Block { return manual.Blocks(t, helmPage, heading) }
	install, upgrade, uninstall := section("Installing")[0].Code, section("Values")[0].Code, section("Uninstalling")

	run(install)
	c.start("")
	output := c.readyAccess("ci", editApps)
	c.plugin("settings set maxPerNamespace=7")
	run("helm upgrade latchkey deploy/chart --namespace latchkey")
	require.Contains(t, c.plugin("settings get"), "maxPerNamespace: 7")
	c.pluginFails("", "purge --yes", "stop Latchkey first")

	// Its pod would outlast the release by a moment, and a killed leader's Lease for longer.
	run(uninstall[0].Code)
	c.kill()
	require.True(t, c.can(output, "get pods"))
	run(install)
	c.start("")
	c.awaitTicks("cluster-access", 1)
	require.Equal(t, output, c.findSecret("ci", "ci"))

	// Only Helm 4 has this flag, and needs it to replace what the plugin stored.
	run(strings.TrimSpace(upgrade) + " $(helm upgrade --help | grep -o -e '--force-conflicts ' || true)")
	require.Equal(t, "nodeTokens:\n  ttl: 8h", strings.TrimSpace(c.plugin("settings get")))
	c.pluginFails("", "settings set maxPerNamespace=7", "the settings are written by helm")
	c.plugin("settings set maxPerNamespace=7 --force")

	run(uninstall[0].Code)
	c.kill()
	run(uninstall[1].Code)
	require.False(t, c.logsIn(c.bearer(output)))
	c.requireUninstalled()
}
