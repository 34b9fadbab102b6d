package hooks

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/latchkey-dev/latchkey/testing/harness"
)

func argoOutput(namespace, name, server string) string {
	return fmt.Sprintf("{namespace: %s, name: %s, format: ArgoCD, server: %q}", namespace, name, server)
}

func outputsOf(outputs ...string) string { return "outputs: [" + strings.Join(outputs, ", ") + "]" }

func TestAShardIsPublishedOnlyIfItIsGiven(t *testing.T) {
	for options, want := range map[string][]byte{"": nil, "shard: 0": []byte("0"), "shard: 12": []byte("12")} {
		h := accesses(t, withOutput("name: argo, format: ArgoCD, argoCD: {"+options+"}")).Settle()
		require.Equal(t, want, h.Secret("ci", "argo").Data["shard"], options)
	}
}

func TestAQueryReachesArgoCDAndChangesNoCA(t *testing.T) {
	external := newCA()
	for _, tc := range []struct{ server, wantServer, wantCA string }{
		{"External?name=a", "https://192.0.2.1:6443?name=a", external},
		{"InCluster?name=a:b", "https://kubernetes.default.svc?name=a:b", testCA()},
		{"https://kubernetes.default.svc?name=a", "https://kubernetes.default.svc?name=a", testCA()},
		{"https://other.example.com/k8s/?a&b=c", "https://other.example.com/k8s/?a&b=c", external},
	} {
		h := accesses(t, accessYAML("ci", "", editApps, outputsOf(argoOutput("ci", "argo", tc.server))))
		published := h.Settings(fmt.Sprintf("cluster: {caBundle: %q}", external)).Settle().Secret("ci", "argo")
		var config struct{ TLSClientConfig struct{ CAData []byte } }
		require.NoError(t, json.Unmarshal(published.Data["config"], &config))
		require.Equal(t, tc.wantServer, string(published.Data["server"]))
		require.Equal(t, tc.wantCA, string(config.TLSClientConfig.CAData), tc.server)
	}
}

func TestAServerThatCannotWorkIsRefusedAndNotQuoted(t *testing.T) {
	for fields, want := range map[string]string{
		`format: Kubeconfig, server: "https://a?secret"`:    "a query is only for the format ArgoCD",
		`format: Token, server: "External?secret"`:          "a query is only for the format ArgoCD",
		`format: ArgoCD, server: "https://a?b#secret"`:      "no fragment",
		`format: ArgoCD, server: "External?secret=%zz"`:     "a query such as",
		`format: ArgoCD, server: "https://user:secret@a?b"`: "no user",
		`format: ArgoCD, server: "https://?secret"`:         "must be an https URL",
	} {
		h := accesses(t, accessYAML("ci", "", editApps, outputsOf("{namespace: ci, name: argo, "+fields+"}"))).Settle()
		require.Regexp(t, `^InvalidSpec: spec.outputs\[0\].server: .*`+want, ready(h, "ci"))
		require.NotContains(t, ready(h, "ci"), "secret")
		require.Nil(t, h.Secret("ci", "argo"))
	}
}

func TestTwoArgoCDOutputsWithOneAddressAreReportedAndServed(t *testing.T) {
	for _, tc := range []struct {
		name, first, second string
		duplicate           bool
	}{
		{"both external", "External", argoOutput("argocd", "b", "External"), true},
		{"one spelled out", "External", argoOutput("argocd", "b", "https://192.0.2.1:6443/"), true},
		{"one query, but for a slash", "InCluster?a", argoOutput("argocd", "b", "https://kubernetes.default.svc?a/"), true},
		{"a query on one", "External", argoOutput("argocd", "b", "External?name=b"), false},
		{"another address", "External", argoOutput("argocd", "b", "InCluster"), false},
		{"another Argo CD", "External", argoOutput("other", "b", "External"), false},
		{"another format", "External", "{namespace: argocd, name: b, format: Token, server: External}", false},
	} {
		t.Run(tc.name, func(t *testing.T) {
			first := argoOutput("argocd", "a", tc.first)
			together := accesses(t, accessYAML("ci", "", editApps, outputsOf(first, tc.second)))
			apart := accesses(t, accessYAML("ci", "", editApps, outputsOf(first)), accessYAML("cd", "", editApps, outputsOf(tc.second)))
			for second, h := range map[string]*harness.Harness{"ci": together, "cd": apart} {
				h.Settle()
				require.Equal(t, tc.duplicate, strings.Contains(h.Warnings("ci"), "DuplicateServer: Secret argocd/a "))
				require.Equal(t, tc.duplicate, strings.Contains(h.Warnings(second), "as argocd/a does"))
				require.Regexp(t, "^Ready", ready(h, "ci"))
				require.Regexp(t, "^Ready", ready(h, second))
			}
		})
	}
}

func TestAnOutputThatLostItsSecretIsNoDuplicate(t *testing.T) {
	h := accesses(t, accessYAML("ci", "", editApps, outputsOf(argoOutput("argocd", "a", "External"), argoOutput("argocd", "b", "InCluster")))).Settle()
	h.Apply(accessYAML("late", "", editApps, outputsOf(argoOutput("argocd", "b", "External"))))
	require.Regexp(t, "^SecretConflict", ready(h.Settle(), "late"))
	require.Empty(t, h.Warnings("ci"))
}

func TestARemoteOutputIsADuplicateByItsTargetsAddress(t *testing.T) {
	remote := func(name, server string) string {
		return accessYAML(name, "", editApps, outputsOf(argoOutput("argocd", name, server)),
			"target: {kubeconfigSecretRef: {namespace: fleet, name: admin, key: value}}")
	}
	h := withTarget(t, remote("a", "External"), remote("b", "External?name=b"),
		accessYAML("here", "", editApps, outputsOf(argoOutput("argocd", "here", "External"))))
	h.Settle().Use(ClusterAccess).Settle()
	require.Equal(t, string(h.Secret("argocd", "a").Data["server"])+"?name=b", string(h.Secret("argocd", "b").Data["server"]))
	require.Empty(t, h.Warnings("a")+h.Warnings("b")+h.Warnings("here"))

	h.Apply(remote("b", "External"))
	h.Use(RemoteAccess).Settle().Use(ClusterAccess).Settle()
	require.Contains(t, h.Warnings("a"), "as argocd/b does")
	require.Contains(t, h.Warnings("b"), "as argocd/a does")
	require.Empty(t, h.Warnings("here"))
}
