package e2e

import (
	"context"
	"fmt"
	"strings"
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

	if inDeckhouse {
		c.installCRD("deckhouse-nodegroups.yaml")
	}

	c.step("with no address the reason names the setting", func(c cluster) {
		c.bareNodeGroup("worker", "")
		c.awaitEvent("worker", "NoClusterAddress", "cluster.externalURL")
		if inDeckhouse {
			c.joinScript("worker", "theirs.0123456789abcdef")
		}
		c.configure(address)
		require.True(c.t, c.logsIn(token(c.secret(home, "join-worker"))))
	})
	c.step("the script joins", scriptJoins("kubeConfigPath:"))
	c.step("Always approves an existing node", func(c cluster) {
		c.configure(address + "nodeTokens: {approval: Always}")
		c.kubectl("wait", "--for=create", "clusterrolebinding/d8:latchkey:node-approval")
		c.apply("{apiVersion: v1, kind: Node, metadata: {name: existing}}")
		user, err := c.machine(c.secret(home, "join-worker")).Kubelet(c.t.Context(), "existing")
		require.NoError(c.t, err)
		require.Equal(c.t, "system:node:existing", user)
		if !inDeckhouse {
			output, err := c.machine(c.secret(home, "join-worker")).Script(c.t.Context(), "--node-name=existing")
			require.NoError(c.t, err, output)
		}
	})
	c.step("disabling revokes and deletes no source", func(c cluster) {
		before := c.secret(home, "join-worker")
		c.configure(address + "nodeTokens: {enabled: false}")
		c.awaitRefused(token(before))
		require.Equal(c.t, before, c.findSecret(home, before.Name))
		c.configure(address)
		require.True(c.t, c.logsIn(token(c.next(before))))
	})
	c.step("a distribution that signs without a request has tokens only under Always", func(c cluster) {
		before := c.secret(home, "join-worker")
		version, err := c.Version(c.t.Context())
		require.NoError(c.t, err)
		version, _, _ = strings.Cut(version, "+")
		c.StopAPIServer()
		c.AddAPIServerFlags("--version=" + version + "+k3s1")
		require.NoError(c.t, c.StartAPIServer(c.t.Context()))
		c.awaitEvent("worker", "CannotGuardJoins", "set nodeTokens.approval to Always")
		c.awaitRefused(token(before))

		c.configure(address + "nodeTokens: {approval: Always}")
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

// scriptJoins takes the way in which kubeadm is to discover the cluster, where kubeadm is used.
func scriptJoins(by string) func(cluster) {
	if inDeckhouse {
		return nodeManagersScriptJoins
	}
	return func(c cluster) {
		join := c.joinSecret("kubeadm", "")
		require.Contains(c.t, string(join.Data["kubeadm-join.yaml"]), by)
		c.kubeadmAccepts(join)
	}
}

// kubeadmAccepts runs the preflight of a join, from kubeadm-join.yaml and from join.sh.
func (c cluster) kubeadmAccepts(join *corev1.Secret) {
	c.t.Helper()
	machine := c.machine(join)
	script := func(ctx context.Context) (string, error) {
		return machine.Script(ctx, "--cri-socket", "unix:///none.sock", "--node-ip=127.0.0.1", "--kubelet-arg=max-pods=9", "--patches=.")
	}
	for _, run := range []func(context.Context) (string, error){machine.Preflight, script} {
		output, err := run(c.t.Context())
		require.NoError(c.t, err, output)
		// The second wording is that of kubeadm 1.31.
		require.Regexp(c.t, `Reading configuration from the ("kubeadm-config" ConfigMap|cluster\.\.\.)`, output)
		require.NotContains(c.t, output, "strict decoding error")
	}
}

// scriptRefuses is for what kubeadm would wait five minutes for.
func scriptRefuses(c cluster) {
	if inDeckhouse {
		c.t.Skip("the script is node-manager's")
	}
	join := c.joinSecret("refused", "")
	machine := c.machine(join)
	c.apply("{apiVersion: v1, kind: Node, metadata: {name: taken}}")
	output, err := machine.Script(c.t.Context(), "--node-name=taken")
	require.Error(c.t, err)
	require.Contains(c.t, output, "kubectl delete node taken")

	c.annotate("nodegroup/refused", "latchkey.dev/revoke=1")
	c.awaitRefused(token(join))
	output, err = machine.Script(c.t.Context())
	require.Error(c.t, err)
	require.Contains(c.t, output, "has expired or was revoked")
}
