package e2e

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/latchkey-dev/latchkey/testing/controlplane"
	"github.com/latchkey-dev/latchkey/testing/pki"
)

func TestTheAddressAndTheCA(t *testing.T) {
	onlyOn(t, !inDeckhouse)
	c := newCluster(t, controlplane.Options{})
	require.NoError(t, c.AddKubeadmConfig(t.Context()))
	c.namespaces("apps", "ci")
	c.start("")

	c.step("a guess is one that answers, and a flap reissues nothing", guessedAddress)
	c.step("kubeadm joins whatever state cluster-info is in", anyClusterInfo)
	c.step("a bundle with a root that cannot be read is taken", func(c cluster) {
		odd, err := pki.NegativeSerial()
		require.NoError(c.t, err)
		other, err := pki.NewAuthority("other")
		require.NoError(c.t, err)
		before := c.secret("ci", "ci")
		c.configure(fmt.Sprintf("cluster: {externalURL: %q, caBundle: %q}", c.URL(), string(odd)+string(c.CA())+string(other.Cert)))
		require.True(c.t, c.can(c.next(before), "get pods"))
		c.awaitEvent("addon-operator", "CertificateSkipped", "negative serial number")
	})
}

// listAPIServers gives them as names, because an EndpointSlice may have no loopback address.
func (c cluster) listAPIServers(hosts ...string) {
	own, err := url.Parse(c.URL())
	require.NoError(c.t, err)
	c.apply(`{apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, metadata: {name: kubernetes, namespace: default},
  addressType: FQDN, ports: [{port: %s}], endpoints: [{addresses: [%s]}]}`, own.Port(), strings.Join(hosts, "]}, {addresses: ["))
}

func guessedAddress(c cluster) {
	const dead, live = "127.0.0.0", "127.0.0.1"
	c.listAPIServers(dead)
	c.access("ci", editApps)
	c.awaitEvent("ci", "NoClusterAddress", "no API server answers")
	require.Nil(c.t, c.findSecret("ci", "ci"))

	c.listAPIServers(dead, live)
	c.awaitReady("clusteraccess/ci")
	output := c.secret("ci", "ci")
	require.True(c.t, c.can(output, "get pods"))
	require.Contains(c.t, c.awaitCondition("ci", "ServerTrusted", "ServerTrusted"), "is a guess")
	_, warning, err := c.tryPlugin("", "status -A --check")
	require.NoError(c.t, err)
	require.Contains(c.t, warning, c.URL()+" is a guess")

	c.listAPIServers(dead)
	c.awaitTicks("cluster-access", 2)
	require.Equal(c.t, output, c.findSecret("ci", "ci"))
}

func anyClusterInfo(c cluster) {
	c.configure(fmt.Sprintf("{verifyInterval: 10s, cluster: {externalURL: %q}}", c.URL()))
	// joinsBy waits for the Secret to have that way of discovery, and tries it.
	joinsBy := func(way string) {
		var join *corev1.Secret
		c.eventually(way, func() bool {
			join = c.secret(home, "join-worker")
			return strings.Contains(string(join.Data["kubeadm-join.yaml"]), way)
		})
		c.kubeadmAccepts(join)
	}
	const byToken, byFile = "bootstrapToken:", "kubeConfigPath:"
	c.nodeGroup("worker", "")
	require.NoError(c.t, c.AddClusterInfo(c.t.Context()))
	joinsBy(byToken)

	elsewhere := strings.Replace(c.kubectl("get", "configmap/cluster-info", "-n", "kube-public", "-o=jsonpath={.data.kubeconfig}"), "127.0.0.1", "127.0.0.0", 1)
	c.kubectl("patch", "configmap/cluster-info", "-n", "kube-public", "-p", fmt.Sprintf(`{"data": {"kubeconfig": %q}}`, elsewhere))
	joinsBy(byFile)
	require.NoError(c.t, c.AddClusterInfo(c.t.Context()))
	joinsBy(byToken)

	c.kubectl("delete", "rolebinding/cluster-info", "-n", "kube-public")
	joinsBy(byFile)

	c.kubectl("create", "rolebinding", "members", "-n", "kube-public", "--role=cluster-info", "--group=system:authenticated")
	c.kubectl("delete", "configmap/cluster-info", "-n", "kube-public")
	output, err := c.machine(c.secret(home, "join-worker")).Script(c.t.Context())
	require.NoError(c.t, err, "the token may read cluster-info, which is missing: %s", output)

	// Other tokens' signatures are fresh, and the next will get none.
	require.NoError(c.t, c.AddClusterInfo(c.t.Context()))
	c.plugin("rotate nodegroup/worker")
	joinsBy(byToken)
	c.StopControllers()
	before := c.secret(home, "join-worker")
	c.annotate("nodegroup/worker", "latchkey.dev/rotate=unsigned")
	require.Contains(c.t, string(c.next(before).Data["kubeadm-join.yaml"]), byFile)
}
