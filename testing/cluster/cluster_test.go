package cluster

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/latchkey-dev/latchkey/testing/manual"
	"github.com/latchkey-dev/latchkey/testing/tools"
)

func TestARealCluster(t *testing.T) {
	skipIfUnfit(t)
	c := newCluster(t)
	c.step("the first node joins with kubeadm's own token", func(c cluster) {
		first := c.boot(1)
		c.load(first, c.file("released"))
		c.load(first, tools.Root())
		c.sh("%s", first.command(c.sh(`kubeadm token create --print-join-command --kubeconfig "$KUBECONFIG" 2>/dev/null`)+" "+noProxy))
		c.awaitReady(first.name)
		c.sh("kubectl create namespace apps && kubectl create namespace ci")
	})
	c.step("the last release is upgraded, and reissues nothing", upgrade)
	c.step("a second pod gets only the CPU that it requests", startStarved)
	c.step("the gateway is enabled", enableGateway)
	c.together(map[string]func(cluster){"machines join": joins, "a job logs in at the gateway": gatewayServes})
	c.step("that pod has started, and was not restarted", starvedHasStarted)
	c.step("the standby takes over", failOver)
	c.step("it is uninstalled as the manual says", func(c cluster) {
		c.sh(asJob)
		c.uninstall("docs/install.md")
		c.requireShutOut(asJob)
	})
	c.step("the chart is installed beside its objects, as from Git", installChart)
	c.step("the chart is uninstalled as the manual says", func(c cluster) { c.uninstall("docs/helm.md") })
}

const sources = "-f examples/nodegroup.yaml -f examples/clusteraccess-ci.yaml"

func (c cluster) awaitRollout() {
	c.t.Helper()
	c.sh("kubectl -n latchkey rollout status deployment/latchkey")
	c.eventually("test $(kubectl -n latchkey get pods -l app.kubernetes.io/name=latchkey -o name | wc -l) = 2")
}

// awaitServed keeps a copy of the kubeconfig, as a CI job would.
func (c cluster) awaitServed() {
	c.t.Helper()
	c.eventually("kubectl latchkey status -A --check && kubectl latchkey get clusteraccess/ci --file ~/ci.kubeconfig")
	c.sh(asCI)
}

const asCI = "kubectl --kubeconfig ~/ci.kubeconfig get deployments"

func (c cluster) joinVersion() string {
	c.t.Helper()
	return c.sh("kubectl -n latchkey get secret join-worker -o jsonpath={.metadata.resourceVersion}")
}

// serves shows that a leader is at work, and that no container has been restarted on the way there.
func (c cluster) serves() {
	c.t.Helper()
	c.sh("kubectl latchkey rotate clusteraccess/ci --timeout=%s", patience)
	require.Regexp(c.t, `^0( 0)*$`, c.sh("kubectl -n latchkey get pods -o jsonpath={..restartCount}"))
}

func upgrade(c cluster) {
	c.sh("kubectl apply -k %s", c.file("released/deploy"))
	c.awaitRollout()
	c.sh("kubectl apply %s", sources)
	c.awaitServed()
	before := c.joinVersion()

	c.sh("kubectl apply -k deploy")
	c.awaitRollout()
	c.serves()
	c.sh(asCI)
	require.Equal(c.t, before, c.joinVersion())
	require.Regexp(c.t, `^(latchkey-module ?)+$`, c.sh("kubectl -n latchkey get secrets -l owner=helm -o jsonpath={..labels.name}"))
}

// startStarved makes a pod of the Deployment's, which its selector does not pick.
func startStarved(c cluster) {
	const get = "kubectl -n latchkey get deployment latchkey -o jsonpath="
	c.sh(`kubectl set resources --local -f - --limits=cpu=%s -o yaml <<'END' | kubectl -n latchkey create -f -
{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "starved"}, "spec": %s}
END`, c.sh(get+"{.spec.template..requests.cpu}"), c.sh(get+"{.spec.template.spec}"))
}

func starvedHasStarted(c cluster) {
	c.sh("kubectl -n latchkey wait --for=condition=Ready pod/starved --timeout=%s", patience)
	c.t.Log("it was started and ready at", c.sh(`kubectl -n latchkey get pod starved -o jsonpath='{..startedAt} {.status.conditions[?(@.type=="Ready")].lastTransitionTime}'`))
	require.Equal(c.t, "0", c.sh("kubectl -n latchkey get pod starved -o jsonpath={..restartCount}"))
	c.sh("kubectl -n latchkey delete pod starved")
}

func failOver(c cluster) {
	const leader = "kubectl -n latchkey get lease latchkey -o jsonpath={.spec.holderIdentity} | cut -d_ -f1"
	first, before := c.sh(leader), c.joinVersion()
	c.sh("kubectl -n latchkey delete pod %s", first)
	c.serves()
	require.NotEqual(c.t, first, c.sh(leader))
	require.Equal(c.t, before, c.joinVersion())
	c.awaitRollout()
}

// installChart applies the objects again and again from the first moment, as a GitOps tool does.
func installChart(c cluster) {
	// The user is one that OpenShift would assign.
	c.sh("helm install latchkey deploy/chart -n latchkey --create-namespace --set podSecurityContext.runAsUser=1000660000 "+
		"--set settings.gateway.enabled=true --set settings.gateway.url=%s", gatewayURL)
	c.eventually("kubectl apply %s", sources)
	c.awaitRollout()
	c.awaitServed()

	c.sh("helm upgrade latchkey deploy/chart -n latchkey --reuse-values --set settings.nodeTokens.ttl=8h")
	c.eventually("kubectl latchkey settings get --in-force | grep 'ttl: 8h'")
	c.serves()
	c.endpoints("latchkey-gateway")
	require.Equal(c.t, "1000660000", c.sh("kubectl -n latchkey get deployment latchkey-gateway -o jsonpath={..runAsUser}"))
}

// uninstall runs a page's commands with no pause between them, but to see that the first ends the gateway too.
func (c cluster) uninstall(page string) {
	c.sh(asCI)
	blocks := manual.Blocks(c.t, page, "Uninstalling")
	script := blocks[0].Code + "kubectl -n latchkey wait --for=delete deployment/latchkey-gateway\n"
	for _, block := range blocks[1:] {
		script += block.Code
	}
	require.Contains(c.t, c.sh("%s", script), "Nothing that Latchkey issued is left")

	left := c.sh("kubectl get namespaces,crds,clusterroles,clusterrolebindings,roles,rolebindings,validatingadmissionpolicies -A -o name")
	require.NotContains(c.t, left, "latchkey")
	require.Empty(c.t, c.sh("kubectl get secrets -A -l app.kubernetes.io/managed-by=latchkey -o name"))
	c.requireShutOut(asCI)
	c.awaitReady("node-2")
}

func (c cluster) requireShutOut(script string) {
	c.t.Helper()
	refusal, _ := c.try(script)
	require.Regexp(c.t, "Unauthorized|provide credentials", refusal)
}
