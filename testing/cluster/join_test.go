package cluster

import (
	"os"
	"regexp"
	"strings"

	"github.com/stretchr/testify/require"
)

func joins(c cluster) {
	first, second := c.boot(2), c.boot(3)
	c.step("by cloud-init, with every option, whatever cluster-info says", func(c cluster) { joinWithOptions(c, first) })
	c.step("a name that exists is refused at once, and the cure works", func(c cluster) {
		refusal := c.failToJoin(second)
		require.Contains(c.t, refusal, "Node node-2 exists")
		require.NoDirExists(c.t, second.disk+"/etc/kubernetes/pki")

		first.powerOff()
		// This is the state of cluster-info that kubeadm would wait on. It also leaves the chart, later, to guess the address.
		c.sh(`kubectl -n kube-public create rolebinding members --role=kubeadm:bootstrap-signer-clusterinfo --group=system:authenticated
			kubectl -n kube-public delete configmap cluster-info`)
		c.sh("%s", refusal[strings.LastIndexByte(refusal, '\n'):])
		c.sh("%s", joinAsNode2(second))
		c.awaitReady("node-2")
	})
	c.step("so is a name that was just approved", func(c cluster) {
		c.sh("%s", second.command("kubeadm reset --force"))
		c.sh("kubectl delete node node-2")
		refusal := c.failToJoin(second)
		require.Contains(c.t, refusal, "the kubelet was denied its certificate")
		c.sh("%s", second.command("test ! -e /run/kubelet.pid"))

		c.sh("%s", regexp.MustCompile("`(kubectl delete csr .*)`").FindStringSubmatch(refusal)[1])
		c.sh("%s", second.command(regexp.MustCompile(`Run "(.*)" here`).FindStringSubmatch(refusal)[1]))
		c.sh("%s", joinAsNode2(second))
		c.awaitReady("node-2")
	})
}

func joinWithOptions(c cluster, m machine) {
	c.sh(`kubectl latchkey settings set cluster.externalURL=https://%s.1:443`, network)
	c.eventually(`kubectl -n kube-public get configmap cluster-info -o yaml | sed 's|https://[0-9.]*|https://%s.99|' | kubectl replace -f -`, network)
	c.sh(`kubectl patch nodegroup worker --type=merge -p '{"spec": {"nodeTemplate": {"annotations": {"example.com/note": "a \"b\" $(c)\n"}}}}'`)
	c.eventually("kubectl latchkey join worker | grep example.com/note")
	require.NoError(c.t, os.Mkdir(c.file("patches"), 0o700))
	require.NoError(c.t, os.WriteFile(c.file("patches/kubeletconfiguration.yaml"), []byte("maxPods: 42\n"), 0o600))

	c.sh("kubectl latchkey join worker -- --dry-run --skip-phases=preflight --v=2 | %s", m.command("sh -s"))
	c.requireNoToken(m)
	c.cloudInit(m, c.sh(`kubectl latchkey join worker --format cloud-init --patches ~/patches -- %s --node-ip %s.22 \
		--cri-socket=unix:///run/containerd/containerd.sock --kubelet-arg node-labels=rack=a`, noProxy, network))
	c.awaitReady(m.name)
	node := func(fields string) string { return c.sh("kubectl get node %s -o jsonpath='%s'", m.name, fields) }
	require.Equal(c.t, "web a web", node(`{.metadata.labels.tier} {.metadata.labels.rack} {.spec.taints[?(@.key=="dedicated")].value}`))
	require.Equal(c.t, network+".22 42", node(`{.status.addresses[?(@.type=="InternalIP")].address} {.status.capacity.pods}`))
	require.Equal(c.t, "a \"b\" $(c)\n.", node(`{.metadata.annotations.example\.com/note}.`))
	c.requireNoToken(m)

	c.sh(`kubectl run hello --image=%s --overrides='{"spec": {"nodeSelector": {"tier": "web"}, "tolerations": [{"operator": "Exists"}]}}'`, pauseImage)
	c.sh("kubectl wait --for=condition=Ready pod/hello --timeout=%s && kubectl delete pod hello", patience)
}

// joinAsNode2 pipes the script, as one would through ssh.
func joinAsNode2(m machine) string {
	return "kubectl latchkey join worker | " + m.command("sh -s -- --node-name Node-2 "+noProxy)
}

// failToJoin would run out of patience before kubeadm's own five minutes are over.
func (c cluster) failToJoin(m machine) string {
	c.t.Helper()
	said, err := c.try(joinAsNode2(m))
	require.EqualError(c.t, err, "exit status 1", said)
	c.requireNoToken(m)
	return said
}

func (c cluster) requireNoToken(m machine) {
	c.t.Helper()
	c.sh("kubectl -n latchkey get secret join-worker -o jsonpath={.data.token} | base64 -d >~/token")
	// The last place is the file itself, which shows that the search can find it.
	require.Equal(c.t, c.file("token"), c.sh("%s", m.command("grep -rlsF -D skip -f "+c.file("token")+" /etc /var /run "+c.file("token"))))
}
