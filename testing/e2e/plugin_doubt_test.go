package e2e

import (
	"encoding/base64"
	"strings"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func whoisFinds(c cluster) {
	c.joinSecret("found", "")
	c.workloadSecret("found", "")
	c.invite("found", "")
	argo := c.readyAccess("found", editApps, "outputs: [{namespace: ci, name: found, format: ArgoCD}]")
	exported := func(namespace, name string) string {
		return c.kubectl("get", "secret", "-n", namespace, name, "-o=yaml")
	}
	for source, texts := range map[string][]string{
		"nodegroup/found":         {c.plugin("join found"), c.plugin("join found --format cloud-init"), exported(home, "join-found")},
		"clusteraccess/found":     {string(argo.Data["config"]), base64.StdEncoding.EncodeToString(argo.Data["config"]), exported("ci", "found")},
		"workloadgroup/found":     {exported("found", "found-token")},
		"clusterinvitation/found": {exported("fleet-default", "found")},
	} {
		for _, text := range texts {
			require.Regexp(c.t, `^Source: +`+source+`(?s:.*)Works: +yes`, c.plugin("whois", text))
		}
	}
}

func whoisDoubts(c cluster) {
	live := c.bearer(c.readyAccess("doubted", editApps))
	// Another cluster with a source of the same name would give the same claims, and sign them with its own key.
	signed := live[:strings.LastIndexByte(live, '.')+1]
	for text, saying := range map[string]string{
		"hello":             "found no token",
		live[:len(live)-10]: "cut short",
		signed + strings.Repeat("A", len(live)-len(signed)): "may work elsewhere",
		"abcdef.0123456789abcdef":                           "may work elsewhere",
	} {
		stdout, stderr, err := c.tryPlugin(text, "whois")
		require.Error(c.t, err, saying)
		require.Contains(c.t, stderr, saying)
		require.NotRegexp(c.t, `Works: +no|not Latchkey's`, stdout)
	}
	require.Regexp(c.t, `Works: +yes`, c.plugin("whois", c.kubectl("create", "token", "default", "--audience=vault")))
}

func copiedSecret(c cluster) {
	c.namespaces("mirror")
	for _, original := range []*corev1.Secret{c.readyAccess("copied", editApps), c.workloadSecret("copied", "")} {
		require.NoError(c.t, c.Create(c.t.Context(), &corev1.Secret{Type: original.Type, Data: original.Data, ObjectMeta: metav1.ObjectMeta{
			Namespace: "mirror", Name: original.Name, Labels: original.Labels, Annotations: original.Annotations,
		}}))
	}
	c.kubectl("create", "rolebinding", "mirror", "-n", "mirror", "--clusterrole=edit", "--user=mirror")
	for _, command := range []string{"status -A", "status -n mirror --check", "status -n mirror --as mirror"} {
		require.Regexp(c.t, `mirror/copied +Copy +- +-(?s:.*)mirror/copied-token +Copy`, c.plugin(command))
	}
	require.NotContains(c.t, c.plugin("purge --dry-run"), "mirror/")
}

func tenantsQuestions(c cluster) {
	workload := c.workloadSecret("shop", "")
	c.readyAccess("shop", editApps, "outputs: [{namespace: shop, name: deploy}, {namespace: ci, name: shop}]")
	output := c.secret("shop", "deploy")
	c.kubectl("create", "rolebinding", "shop", "-n", "shop", "--clusterrole=edit", "--user=shopper")
	c.allow("reader", "shop", "get", "secrets", "deploy")
	const asTenant = " -n shop --as shopper"

	require.Equal(c.t, token(workload), c.plugin("get wg/shop"+asTenant))
	require.Equal(c.t, string(output.Data["kubeconfig"]), c.plugin("get clusteraccess/shop"+asTenant))
	require.Equal(c.t, string(output.Data["kubeconfig"]), c.plugin("get clusteraccess/shop --secret shop/deploy --as reader"))
	c.pluginFails("", "get clusteraccess/shop -n shop --as reader", "--secret NAMESPACE/NAME")

	require.Regexp(c.t, `Source: +clusteraccess/shop(?s:.*)Works: +yes`, c.plugin("whois"+asTenant, c.bearer(output)))
	require.Regexp(c.t, `Source: +not known(?s:.*)Works: +yes`, c.plugin("whois"+asTenant, token(c.joinSecret("shop-pool", ""))))
	c.kubectl("create", "clusterrolebinding", "shop", "--clusterrole=d8:latchkey:viewer", "--user=shopper")
	require.Regexp(c.t, `Rights: +ClusterRole edit(?s:.*)State: +Ready(?s:.*)State: +Unknown`, c.plugin("describe clusteraccess/shop --as shopper"))

	c.plugin("revoke clusteraccess/shop --yes")
	require.Regexp(c.t, `Works: +no`, c.plugin("whois"+asTenant, c.bearer(output)))
}

func resumeEnded(c cluster) {
	c.access("ended", editApps, `expiresAt: "2020-01-01T00:00:00Z"`)
	c.pluginFails("", "resume clusteraccess/ended", "it ended at 2020-01-01")
}

func ignoredFlags(c cluster) {
	for command, warning := range map[string]string{
		"describe ng/worker -n apps": "--namespace", "describe ng/worker -o wide": "--output=wide", "join worker -n apps": "--namespace",
		"rotate ng/worker -n apps --dry-run": "--namespace", "status -A -n apps": "--namespace", "status --cache-dir=a": "--cache-dir",
	} {
		_, stderr, _ := c.tryPlugin("", command)
		require.Contains(c.t, stderr, warning+" is ignored", command)
	}
	c.pluginFails("", "purge -n apps --yes", "cannot be limited to a namespace")
	c.pluginFails("", "revoke wg/vm -A --yes", "needs -l or --all")
	c.pluginFails("", "revoke --all -A -n apps --yes", "either --namespace or --all-namespaces")
}
