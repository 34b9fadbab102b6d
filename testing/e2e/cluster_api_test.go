package e2e

import (
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// clusterAPIKubeconfig finds a Cluster's kubeconfig as Cluster API does, whose cache holds only the Secrets with its label.
func (c cluster) clusterAPIKubeconfig(namespace, name string) *corev1.Secret {
	c.t.Helper()
	var found []corev1.Secret
	c.eventually("the kubeconfig of "+name, func() bool {
		found = c.secrets(namespace, client.MatchingLabels{"cluster.x-k8s.io/cluster-name": name})
		return len(found) == 1
	})
	require.Equal(c.t, name+"-kubeconfig", found[0].Name)
	require.EqualValues(c.t, "cluster.x-k8s.io/secret", found[0].Type)
	c.listsPods(c.configOf(found[0].Data["value"]))
	return &found[0]
}

func changingType(c cluster) {
	in := func(format string) string {
		return "outputs: [{namespace: ci, name: typed-kubeconfig, format: " + format + "}]"
	}
	c.access("typed", editApps, in("Kubeconfig"))
	first := c.secret("ci", "typed-kubeconfig")
	c.access("typed", editApps, in("ClusterAPI"))
	second := c.clusterAPIKubeconfig("ci", "typed")

	c.access("typed", editApps, in("Kubeconfig"))
	third := c.next(second)
	require.Equal(c.t, corev1.SecretTypeOpaque, third.Type)
	require.True(c.t, c.can(third, "get pods"))
	c.awaitTicks("cluster-access", 1)
	require.Empty(c.t, c.events("typed", "Revoked"))
	require.True(c.t, c.can(first, "get pods"))
}

func clusterAPIExample(p pair) {
	p.firstKubeconfig("workload-admin")
	p.kubectl("apply", "-f", example("clusteraccess-clusterapi.yaml"))
	published := p.clusterAPIKubeconfig("fleet", "workload")
	require.Equal(p.t, p.edge.URL(), p.configOf(published.Data["value"]).Host)

	p.kubectl("patch", "clusteraccess/workload", "--type=json", "-p", `[{"op": "replace", "path": "/spec/outputs/0/format", "value": "Kubeconfig"}]`)
	changed := p.next(published)
	require.Equal(p.t, corev1.SecretTypeOpaque, changed.Type)
	require.True(p.t, p.can(changed, "get nodes"))
	p.deleteAndAwaitClean("workload")
}
