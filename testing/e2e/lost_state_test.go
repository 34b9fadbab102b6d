package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/latchkey-dev/latchkey/testing/controlplane"
)

func (c cluster) deleteLedgers() {
	c.t.Helper()
	c.kubectl("delete", "secrets", "-n", home, "-l", "latchkey.dev/account")
}

// awaitNotReady is about the standalone host's probe. Deckhouse's knows nothing of a module.
func (c cluster) awaitNotReady(saying string) {
	c.t.Helper()
	c.eventually("/readyz to say "+saying, func() bool {
		_, err := c.latchkey.Fetch(c.t.Context(), "/readyz")
		return inDeckhouse || (err != nil && strings.Contains(err.Error(), saying))
	})
}

func TestMissingStateIsNotEmptyState(t *testing.T) {
	t.Parallel()
	c := newFullCluster(t)
	c.start("")
	const wide = "grants: [{clusterRole: cluster-admin}, {clusterRole: edit, namespace: apps}]"

	c.step("a lost ledger leaves no binding that the spec has dropped", func(c cluster) {
		before := c.readyAccess("ci", wide)
		require.True(c.t, c.can(before, "get nodes"))
		c.stop()
		c.deleteLedgers()
		c.access("ci", editApps)
		c.start("")
		c.next(before)
		c.awaitTicks("cluster-access", 1)
		after := c.secret("ci", "ci")
		require.True(c.t, c.can(after, "get pods"))
		require.False(c.t, c.can(after, "get nodes"))
	})
	c.step("a shutdown in a burst is no verdict", func(c cluster) {
		resume := c.pause()
		var burst strings.Builder
		for i := range 100 {
			burst.WriteString(accessYAML(fmt.Sprint("burst", i), editApps) + "\n")
		}
		require.NoError(c.t, c.Apply(c.t.Context(), burst.String()))
		resume()
		c.eventually("the burst to begin", func() bool { return len(c.secrets("ci", nil)) > 3 })
		c.stop()
		require.NotContains(c.t, c.kubectl("get", "clusteraccesses,secrets,events", "-A", "-o=json"), "canceled")
		c.start("")
	})
	c.step("a deleted CRD is put back", func(c cluster) {
		const crd = "crd/clusteraccesses.latchkey.dev"
		before := c.secret("ci", "ci")
		c.kubectl("patch", sudo(), crd, "--type=merge", "-p", `{"metadata": {"finalizers": ["example.com/hold"]}}`)
		c.kubectl("delete", sudo(), crd, "--wait=false")
		c.awaitNotReady("is being deleted")
		c.awaitRefused(c.bearer(before))
		c.kubectl("patch", sudo(), crd, "--type=merge", "-p", `{"metadata": {"finalizers": null}}`)
		c.eventually("the CRD", func() bool { return c.Apply(c.t.Context(), accessYAML("again", editApps)) == nil })
		c.awaitReady("clusteraccess/again")
		require.True(c.t, c.can(c.secret("ci", "again"), "get pods"))
		c.awaitServing()
	})
	c.step("purge finds the bindings of a lost ledger", func(c cluster) {
		c.stop()
		c.deleteLedgers()
		c.plugin("purge --yes")
		require.Empty(c.t, c.madeFor("ClusterAccess/again"))
	})
}

func TestADeletedNamespace(t *testing.T) {
	t.Parallel()
	c := newFullCluster(t)
	const given = "nodeTokens: {ttl: 30d, readers: {worker: [{kind: User, name: reader}]}}"
	c.start(given)
	before := c.joinSecret("worker", "")
	if !inDeckhouse {
		// Latchkey's own account is in it, so it can put nothing back.
		c.kubectl("delete", "namespace", home)
		c.awaitNotReady("Unauthorized")
		c.stop()

		var err error
		c.latchkey, err = controlplane.Standalone(program("latchkey"), "--kubeconfig", c.Kubeconfig).Start(t.Context(), c.Plane, given)
		require.NoError(t, err)
		c.awaitServing()
		before = c.secret(home, "join-worker")
	}

	// Without this, the namespace may be gone between two ticks.
	c.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: hold, namespace: %s, finalizers: [example.com/hold]}}", home)
	c.kubectl("delete", sudo(), "namespace", home, "--wait=false")
	c.awaitNotReady("is being deleted")
	c.kubectl("patch", "configmap/hold", "-n", home, "--type=merge", `-p={"metadata": {"finalizers": null}}`)
	after := c.next(before)
	require.True(t, c.logsIn(token(after)))
	require.Greater(t, time.Until(c.expiry(after)), 29*24*time.Hour, "the settings have outlived their namespace")
	c.eventually("the reader's rights", func() bool {
		_, err := c.Kubectl(t.Context(), "", "get", "secret/join-worker", "-n", home, "--as=reader")
		return err == nil
	})
	c.awaitServing()
}
