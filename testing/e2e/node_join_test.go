package e2e

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/latchkey-dev/latchkey/testing/controlplane"
)

// This cluster has no cluster-info and no NodeGroup CRD, and its settings change as it runs.
func TestJoiningABareCluster(t *testing.T) {
	t.Parallel()
	c := newCluster(t, controlplane.Options{})
	require.NoError(t, c.AddKubeadmConfig(t.Context()))
	address := fmt.Sprintf("cluster: {externalURL: %q}\n", c.URL())
	c.start("")

	c.step("with no address the reason names the setting", func(c cluster) {
		c.nodeGroup("worker", "")
		c.awaitEvent("worker", "NoClusterAddress", "cluster.externalURL")
		c.configure(address)
		require.True(c.t, c.logsIn(token(c.secret(home, "join-worker"))))
	})
	c.step("kubeadm gets through file discovery", kubeadmDiscovers("kubeConfigPath:"))
	c.step("a binding that approves anyway gets an Event", func(c cluster) {
		c.kubectl("create", "clusterrolebinding", "approve-all", "--group=system:bootstrappers:latchkey:worker",
			"--clusterrole=system:certificates.k8s.io:certificatesigningrequests:nodeclient")
		c.awaitEvent("worker", "ApprovalBypassed", `ClusterRoleBinding "approve-all"`)
		require.Empty(c.t, c.events("kubeadm", "ApprovalBypassed"))
		c.kubectl("delete", "clusterrolebinding", "approve-all")
	})
	c.step("Always approves an existing node", func(c cluster) {
		c.configure(address + "nodeTokens: {approval: Always}")
		c.kubectl("wait", "--for=create", "clusterrolebinding/d8:latchkey:node-approval")
		c.apply("{apiVersion: v1, kind: Node, metadata: {name: existing}}")
		user, err := c.machine(c.secret(home, "join-worker")).Kubelet(c.t.Context(), "existing")
		require.NoError(c.t, err)
		require.Equal(c.t, "system:node:existing", user)
	})
	c.step("broken settings revoke nothing, before or after a restart", func(c cluster) {
		before := c.secret(home, "join-worker")
		c.configure(address + "nodeTokens: {enabled: false, tll: 1h}")
		c.awaitLog("nodeTokens.tll")
		c.stop()
		c.launch("")
		c.awaitEvent("worker", "InvalidSettings", `unknown field "nodeTokens.tll"`)
		if !deckhouse {
			// An executable hook gets no tick until Helm has run.
			c.awaitTicks("node-tokens", 1)
		}
		require.Equal(c.t, before, c.findSecret(home, before.Name))
		require.NotNil(c.t, c.tokenSecret(before))

		c.configure(address)
		c.awaitServing()
	})
	c.step("disabling revokes and deletes no source", func(c cluster) {
		before := c.secret(home, "join-worker")
		c.configure(address + "nodeTokens: {enabled: false}")
		c.awaitRefused(token(before))
		require.Equal(c.t, before, c.findSecret(home, before.Name))
		c.configure(address)
		require.True(c.t, c.logsIn(token(c.next(before))))
	})
	c.step("nothing leaks", nothingLeaks)
}

func (c cluster) machine(join *corev1.Secret) *controlplane.Machine {
	c.t.Helper()
	machine, err := controlplane.NewMachine(join.Data)
	require.NoError(c.t, err)
	c.t.Cleanup(machine.Remove)
	return machine
}

func kubeletJoins(c cluster) {
	join := c.joinSecret("joining", "")
	user, err := c.machine(join).Kubelet(c.t.Context(), "new")
	require.NoError(c.t, err)
	require.Equal(c.t, "system:node:new", user)

	_, err = c.machine(join).Kubelet(c.t.Context(), "new")
	require.ErrorContains(c.t, err, "NodeClaimed")

	c.apply("{apiVersion: v1, kind: Node, metadata: {name: existing}}")
	_, err = c.machine(join).Kubelet(c.t.Context(), "existing")
	require.ErrorContains(c.t, err, "kubectl delete node existing")

	c.kubectl("delete", "node", "existing")
	_, err = c.machine(join).Kubelet(c.t.Context(), "existing")
	require.NoError(c.t, err)
}

func kubeadmDiscovers(by string) func(cluster) {
	return func(c cluster) {
		join := c.joinSecret("kubeadm", "")
		require.Contains(c.t, string(join.Data["kubeadm-join.yaml"]), by)
		machine := c.machine(join)
		for _, run := range []func(context.Context) (string, error){machine.Preflight, machine.Script} {
			output, err := run(c.t.Context())
			require.NoError(c.t, err, output)
			// The second wording is that of kubeadm 1.31.
			require.Regexp(c.t, `Reading configuration from the ("kubeadm-config" ConfigMap|cluster\.\.\.)`, output)
			require.NotContains(c.t, output, "strict decoding error")
		}
	}
}
