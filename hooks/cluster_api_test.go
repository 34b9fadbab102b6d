package hooks

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/latchkey-dev/latchkey/internal/kube/kubeconfig"
	"github.com/latchkey-dev/latchkey/testing/harness"
)

const clusterLabel = "cluster.x-k8s.io/cluster-name"

func withOutput(fields string) string {
	return accessYAML("ci", "", editApps, "outputs: [{namespace: ci, server: External, "+fields+"}]")
}

func edgeIn(format string) string { return withOutput("name: edge-kubeconfig, format: " + format) }

func edgeKubeconfig(h *harness.Harness) *corev1.Secret { return h.Secret("ci", "edge-kubeconfig") }

func TestAnOutputChangesToClusterAPIsTypeAndBack(t *testing.T) {
	h := accesses(t, edgeIn("Token")).Settle()
	first := edgeKubeconfig(h)
	first.Labels["team"] = "a"
	h.Put(first)

	h.Apply(edgeIn("ClusterAPI"))
	changed := edgeKubeconfig(h.Settle())
	require.EqualValues(t, "cluster.x-k8s.io/secret", changed.Type)
	require.Subset(t, changed.Labels, map[string]string{clusterLabel: "edge", "team": "a"})
	require.Len(t, changed.Data, 1)
	found, err := kubeconfig.Token(changed.Data["value"])
	require.NoError(t, err)
	require.True(t, h.LogsIn(found.Reveal()))

	h.Apply(edgeIn("Token"))
	back := edgeKubeconfig(h.Settle())
	require.Equal(t, corev1.SecretTypeOpaque, back.Type)
	require.NotContains(t, back.Labels, clusterLabel)
	require.Equal(t, "SpecChanged", why(back))
	require.True(t, h.LogsIn(token(first)), "a change of format revokes nothing")
}

func TestASecretThatCannotBeMadeAgainStays(t *testing.T) {
	for want, hinder := range map[string]func(*harness.Harness){
		"cannot write Secret": func(h *harness.Harness) { h.Refuse = forbid("create Secret/ci/edge-kubeconfig") },
		"remove its finalizers": func(h *harness.Harness) {
			held := edgeKubeconfig(h)
			held.Finalizers = []string{"example.com/hold"}
			h.Put(held)
		},
	} {
		h := accesses(t, edgeIn("Token")).Settle()
		hinder(h)
		first := edgeKubeconfig(h)
		h.Apply(edgeIn("ClusterAPI"))
		require.Equal(t, first, edgeKubeconfig(h.Settle()), want)
		require.True(t, h.LogsIn(token(first)), want)
		require.Contains(t, h.Warnings("ci"), want)
	}
}

func TestWhatClusterAPIWouldNotFindIsRefused(t *testing.T) {
	const misnamed = "^InvalidSpec: spec.outputs.0..name: .*<cluster>-kubeconfig"
	for fields, want := range map[string]string{
		"name: " + strings.Repeat("x", 63) + "-kubeconfig": "^Ready",
		"name: " + strings.Repeat("x", 64) + "-kubeconfig": misnamed,
		"name: edge":             misnamed,
		"name: edge--kubeconfig": misnamed,
		"name: edge-kubeconfig, labels: {" + clusterLabel + ": edge}":  "^Ready",
		"name: edge-kubeconfig, labels: {" + clusterLabel + ": other}": "^InvalidSpec: spec.outputs.0..labels: .*remove the label",
	} {
		require.Regexp(t, want, ready(accesses(t, withOutput("format: ClusterAPI, "+fields)).Settle(), "ci"), fields)
	}
}
