package e2e

import (
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/latchkey-dev/latchkey/testing/controlplane"
	"github.com/latchkey-dev/latchkey/testing/pki"
)

const (
	viewApps = "grants: [{clusterRole: view, namespace: apps}]"
	viewBoth = "grants: [{clusterRole: view, namespace: apps}, {clusterRole: view, namespace: other}]"
)

// pair is a management cluster and its target.
type pair struct {
	cluster
	edge cluster
}

// newPair starts both clusters, and Latchkey in the first.
func newPair(t *testing.T, targetFlags ...string) (c cluster, with func(func(pair)) func(cluster)) {
	c = newCluster(t, controlplane.Options{})
	// The renewer cannot delete the last of its own rights, and leaves them to the garbage collector.
	edge := newCluster(t, controlplane.Options{Controllers: []string{"garbagecollector"}, APIServerFlags: targetFlags})
	require.NoError(t, c.AddClusterInfo(t.Context()))
	c.namespaces("apps", "ci", "fleet")
	edge.namespaces("apps", "other")
	c.start("verifyInterval: 15s")
	return c, func(test func(pair)) func(cluster) {
		return func(c cluster) { test(pair{c, cluster{edge.shared, c.t}}) }
	}
}

func TestRemoteAccess(t *testing.T) {
	t.Parallel()
	c, with := newPair(t)
	c.together(map[string]func(cluster){
		"an output has exactly its grants there":  with(remoteGrants),
		"the example becomes independent":         with(remoteExample),
		"Cluster API's example is served":         with(clusterAPIExample),
		"Argo CD's outputs may have a query":      with(remoteArgoCD),
		"a bad kubeconfig is refused and not run": with(badKubeconfigs),
		"proxy-url and tls-server-name are used":  with(behindAProxy),
		"a different cluster is refused":          with(differentCluster),
	})
	c.step("a second access is served", with(func(p pair) {
		p.firstKubeconfig("healthy")
		p.readyAccess("healthy", viewApps, target("healthy", false))
	}))
	c.step("the renewer does it all after a restart", with(selfRenewing))
	c.step("a new CA reaches the outputs and the renewer", with(newTargetCA))
	c.step("a restart writes nothing", restartWritesNothing("remote-access"))
	c.step("an outage empties nothing and is recovered from", with(targetOutage))
	c.step("two management clusters share a target", with(twoManagers))
	c.step("nothing leaks", nothingLeaks)
}

// firstKubeconfig stores the kubeconfig of an admin of the target whose credential can be withdrawn.
func (p pair) firstKubeconfig(name string) {
	p.t.Helper()
	p.storeKubeconfig(name, p.edge.URL(), p.edge.CA(), p.admin(name))
}

// admin makes that admin, and returns the user's part of a kubeconfig.
func (p pair) admin(name string) string {
	p.t.Helper()
	p.edge.apply(`{apiVersion: v1, kind: ServiceAccount, metadata: {name: %s, namespace: kube-system}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: %[1]s},
  roleRef: {kind: ClusterRole, name: cluster-admin}, subjects: [{kind: ServiceAccount, name: %[1]s, namespace: kube-system}]}`, name)
	return "token: " + p.edge.kubectl("create", "token", name, "-n", "kube-system")
}

func (c cluster) storeKubeconfig(name, server string, ca []byte, user string) {
	c.t.Helper()
	c.storeFile(name, fmt.Sprintf("apiVersion: v1\r\nkind: Config\r\ncurrent-context: a\r\ncontexts: [{name: a, context: {cluster: a, user: a}}]\r\n"+
		"clusters: [{name: a, cluster: {server: %q, certificate-authority-data: %s}}]\r\nusers: [{name: a, user: {%s}}]\r\n",
		server, base64.StdEncoding.EncodeToString(ca), user))
}

func (c cluster) storeFile(name, content string) {
	c.t.Helper()
	c.apply("{apiVersion: v1, kind: Secret, metadata: {name: %s, namespace: fleet}, stringData: {value: %q}}", name, content)
}

func target(name string, selfRenew bool, more ...string) string {
	return fmt.Sprintf("target: {kubeconfigSecretRef: {namespace: fleet, name: %s}, selfRenew: %t, %s}", name, selfRenew, strings.Join(more, ", "))
}

// independent makes a self-renewing access, and then destroys its first kubeconfig.
func (p pair) independent(name, grants string) *corev1.Secret {
	p.t.Helper()
	p.firstKubeconfig(name)
	output := p.readyAccess(name, grants, target(name, true))
	p.dropFirstKubeconfig(name)
	return output
}

func (p pair) dropFirstKubeconfig(name string) {
	p.t.Helper()
	p.kubectl("delete", "-n", "fleet", "secret/"+name)
	p.edge.kubectl("delete", "-n", "kube-system", "serviceaccount/"+name, "clusterrolebinding/"+name)
}

func (p pair) renewer(name string) *corev1.Secret {
	p.t.Helper()
	for _, found := range p.secrets(home, client.MatchingLabels{"latchkey.dev/credential": "access"}) {
		if found.Annotations["latchkey.dev/source"] == "ClusterAccess/"+name {
			return &found
		}
	}
	require.Fail(p.t, "no renewer for "+name)
	return nil
}

func (p pair) deleteAndAwaitClean(name string) {
	p.t.Helper()
	p.kubectl("delete", "clusteraccess/"+name, "--timeout="+patience.String())
	require.Empty(p.t, p.madeFor("ClusterAccess/"+name))
	p.eventually("the target's clean-up", func() bool { return len(p.edge.madeFor("ClusterAccess/"+name)) == 0 })
}

func remoteGrants(p pair) {
	admin, err := p.edge.KubeconfigFor("admin", "system:masters")
	require.NoError(p.t, err)
	p.storeFile("plain", string(admin))
	output := p.readyAccess("plain", viewApps, target("plain", false))
	require.Equal(p.t, p.edge.URL(), p.configOf(output.Data["kubeconfig"]).Host)
	require.True(p.t, p.can(output, "get pods -n apps"))
	require.False(p.t, p.can(output, "get pods -n other"))
	require.False(p.t, p.can(output, "create configmap x -n apps"))
	require.False(p.t, p.logsIn(p.bearer(output)))

	require.ErrorContains(p.t, p.Apply(p.t.Context(), accessYAML("plain", viewApps)), "target cannot be added or removed")
	require.ErrorContains(p.t, p.Apply(p.t.Context(), accessYAML("plain", viewApps, target("another", false))), "kubeconfigSecretRef cannot change")

	require.NoError(p.t, p.Delete(p.t.Context(), output))
	second := p.next(output)
	p.edge.awaitRefused(p.bearer(output))
	require.True(p.t, p.can(second, "get pods -n apps"))
	p.deleteAndAwaitClean("plain")
	p.edge.awaitRefused(p.bearer(second))
}

func remoteExample(p pair) {
	p.firstKubeconfig("edge-admin")
	p.kubectl("apply", "-f", example("clusteraccess-remote.yaml"))
	p.awaitReady("clusteraccess/edge")
	require.Contains(p.t, p.awaitCondition("edge", "SelfRenewing", "SelfRenewing"), "Secret fleet/edge-admin may be deleted")
	p.dropFirstKubeconfig("edge-admin")
	require.True(p.t, p.can(p.findSecret("fleet", "edge-kubeconfig"), "get pods -A"))

	renewer := &corev1.Secret{Data: map[string][]byte{"kubeconfig": p.renewer("edge").Data["value"]}}
	for _, command := range []string{
		"get pods -A", "get secrets -n kube-system", "get clusterrolebindings", "create token default -n default",
		"create clusterrolebinding x --clusterrole=view --user=x", "create clusterrolebinding x --clusterrole=cluster-admin --user=x",
	} {
		require.False(p.t, p.can(renewer, command), command)
	}
}

func badKubeconfigs(p pair) {
	ran := filepath.Join(p.t.TempDir(), "ran")
	other, err := pki.NewAuthority("other")
	require.NoError(p.t, err)
	powerless, err := p.edge.KubeconfigFor("nobody")
	require.NoError(p.t, err)

	p.access("bad", viewApps, target("bad", false))
	p.awaitCondition("bad", "Ready", "KubeconfigNeeded")
	p.storeKubeconfig("bad", p.edge.URL(), p.edge.CA(), "exec: {apiVersion: client.authentication.k8s.io/v1, interactiveMode: Never, command: /usr/bin/touch, args: ["+ran+"]}")
	require.Contains(p.t, p.awaitCondition("bad", "Ready", "InvalidKubeconfig"), "exec is not allowed")
	require.NoFileExists(p.t, ran)

	p.storeKubeconfig("bad", p.edge.URL(), other.Cert, "token: x")
	p.awaitCondition("bad", "Ready", "UntrustedCertificate")
	// If this file were read, its token would work.
	require.NoError(p.t, os.WriteFile(ran, []byte(p.edge.kubectl("create", "token", "default")), 0o600))
	p.storeKubeconfig("bad", p.edge.URL(), p.edge.CA(), "tokenFile: "+ran)
	require.Contains(p.t, p.awaitCondition("bad", "Ready", "InvalidKubeconfig"), "tokenFile is not allowed")
	p.leaks.Add("a wrong token", "wrong-token-0123456789")
	p.storeKubeconfig("bad", p.edge.URL(), p.edge.CA(), "token: wrong-token-0123456789")
	p.awaitCondition("bad", "Ready", "Unauthorized")
	p.storeFile("bad", string(powerless))
	p.awaitCondition("bad", "Ready", "Forbidden")
	p.deleteAndAwaitClean("bad")
}

// behindAProxy gives the target a name that only the proxy can reach, and that is not in its certificate.
func behindAProxy(p pair) {
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		target, err := new(net.Dialer).DialContext(p.t.Context(), "tcp", strings.TrimPrefix(p.edge.URL(), "https://"))
		if err != nil {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		defer target.Close()
		caller, _, _ := http.NewResponseController(w).Hijack()
		defer caller.Close()
		fmt.Fprint(caller, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(caller, target) }()
		_, _ = io.Copy(target, caller)
	}))
	defer proxy.Close()
	admin, err := p.edge.KubeconfigFor("admin", "system:masters")
	require.NoError(p.t, err)
	p.storeFile("proxied", strings.Replace(string(admin), p.edge.URL(),
		"https://edge.invalid\n    tls-server-name: kubernetes.default.svc\n    proxy-url: "+proxy.URL, 1))

	output := p.readyAccess("proxied", viewApps, target("proxied", true))
	p.kubectl("delete", "-n", "fleet", "secret/proxied")
	p.annotate("clusteraccess/proxied", "latchkey.dev/rotate=1")
	output = p.next(output)
	require.True(p.t, p.can(output, "get pods -n apps"))
	require.Regexp(p.t, `Works: +yes`, p.plugin("whois", p.bearer(output)), "the plugin goes through the proxy too")
	p.plugin("revoke clusteraccess/proxied --yes")
	require.False(p.t, p.edge.logsIn(p.bearer(output)))
	p.deleteAndAwaitClean("proxied")
}

func differentCluster(p pair) {
	p.firstKubeconfig("moved")
	output, right := p.readyAccess("moved", viewApps, target("moved", false)), p.findSecret("fleet", "moved")
	wrong, err := p.KubeconfigFor("admin", "system:masters")
	require.NoError(p.t, err)
	p.storeFile("moved", string(wrong))
	p.awaitCondition("moved", "Ready", "DifferentCluster")
	require.NotContains(p.t, strings.Join(p.madeFor("ClusterAccess/moved"), " "), "Namespace")
	require.Equal(p.t, output, p.findSecret("ci", "moved"))

	p.storeFile("moved", string(right.Data["value"]))
	p.awaitReady("clusteraccess/moved")
	require.Equal(p.t, output, p.findSecret("ci", "moved"))
}
