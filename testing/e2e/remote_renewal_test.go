package e2e

import (
	"bytes"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/latchkey-dev/latchkey/internal/engine/rotation"
)

func selfRenewing(p pair) {
	first := p.independent("alone", viewBoth)
	firstRenewer := p.renewer("alone")
	p.stop()
	p.start("")

	p.annotate("clusteraccess/alone", "latchkey.dev/rotate=1")
	second, secondRenewer := p.next(first), p.next(firstRenewer)
	require.True(p.t, p.can(second, "get pods -n apps"))

	p.annotate("clusteraccess/alone", "latchkey.dev/revoke=1")
	third, thirdRenewer := p.next(second), p.next(secondRenewer)
	p.edge.awaitRefused(p.bearer(first), p.bearer(second), p.bearer(firstRenewer), p.bearer(secondRenewer))
	require.True(p.t, p.can(third, "get pods -n apps"))

	p.annotate("clusteraccess/alone", "latchkey.dev/suspend=true")
	p.edge.awaitRefused(p.bearer(third))
	require.True(p.t, p.edge.logsIn(p.bearer(thirdRenewer)))
	p.annotate("clusteraccess/alone", "latchkey.dev/suspend-")
	fourth := p.next(third)

	p.edge.kubectl("delete", "rolebindings", "-n", "other", "-l", "latchkey.dev/account", "--field-selector", "metadata.name="+p.grantIn("other"))
	p.eventually("the repair", func() bool { return p.can(fourth, "get pods -n other") })

	p.readyAccess("alone", viewApps, target("alone", true))
	require.False(p.t, p.can(fourth, "get pods -n other"))
	p.access("alone", viewBoth, target("alone", true))
	require.Contains(p.t, p.awaitCondition("alone", "Ready", "KubeconfigNeeded"), "put a kubeconfig in Secret fleet/alone again")
	require.False(p.t, p.can(fourth, "get pods -n other"))
	p.firstKubeconfig("alone")
	p.awaitReady("clusteraccess/alone")
	require.True(p.t, p.can(fourth, "get pods -n other"))
	p.dropFirstKubeconfig("alone")

	p.deleteAndAwaitClean("alone")
	p.edge.awaitRefused(p.bearer(fourth), p.bearer(thirdRenewer))
}

// grantIn is the name of the only binding for outputs in a namespace of the target.
func (p pair) grantIn(namespace string) string {
	return p.edge.kubectl("get", "rolebindings", "-n", namespace, `-o=jsonpath={.items[?(@.subjects[0].name=="access")].metadata.name}`)
}

func newTargetCA(p pair) {
	output, renewer := p.secret("fleet", "edge-kubeconfig"), p.renewer("edge")
	require.NoError(p.t, p.edge.PublishBothCAs(p.t.Context()))

	output, renewer = p.next(output), p.next(renewer)
	for _, content := range [][]byte{output.Data["kubeconfig"], renewer.Data["value"]} {
		require.Equal(p.t, string(p.edge.CA()), string(p.configOf(content).CAData))
	}
	require.True(p.t, p.can(output, "get pods -A"))
	for _, name := range []string{"moved", "healthy"} {
		p.eventually("the new CA in "+name, func() bool {
			return bytes.Equal(p.configOf(p.findSecret("ci", name).Data["kubeconfig"]).CAData, p.edge.CA())
		})
	}
}

func targetOutage(p pair) {
	output, leaked, abandoned := p.secret("fleet", "edge-kubeconfig"), p.secret("ci", "healthy"), p.secret("ci", "moved")
	p.readyAccess("brief", viewApps, "ttl: 10m, renewBefore: 580s", target("healthy", false))
	p.edge.StopAPIServer()
	p.annotate("clusteraccess/edge", "latchkey.dev/rotate=outage")
	p.annotate("clusteraccess/healthy", "latchkey.dev/revoke=outage")
	p.kubectl("delete", "clusteraccess/moved", "--wait=false")

	p.awaitCondition("edge", "TargetReady", "Unreachable")
	p.awaitReady("clusteraccess/edge")
	require.Equal(p.t, output, p.findSecret("fleet", output.Name))
	p.awaitCondition("healthy", "Ready", "RevokeFailed")
	require.Contains(p.t, p.awaitCondition("moved", "Ready", "Unreachable"), "latchkey.dev/abandon")
	p.awaitCondition("moved", "TargetReady", "Unreachable")
	p.annotate("clusteraccess/moved", "latchkey.dev/abandon=true")
	p.kubectl("wait", "--for=delete", "clusteraccess/moved", "--timeout="+patience.String())
	p.awaitEvent("moved", "TargetAbandoned", "RoleBinding apps/")
	require.Empty(p.t, p.madeFor("ClusterAccess/moved"))
	require.Empty(p.t, append(p.events("moved", "Revoked"), p.events("healthy", "Revoked")...), "their tokens will work again with the target")
	p.pluginFails("", "revoke clusteraccess/healthy --yes --timeout=3s", "RevokeFailed")

	p.awaitCondition("brief", "TargetReady", "Unreachable")
	overdue := p.secret("ci", "brief")
	p.eventually("a renewal to be missed", func() bool { return time.Since(p.accessStatus("brief").Outputs[0].RenewAt.Time) > rotation.Tick })
	require.Equal(p.t, overdue, p.findSecret("ci", "brief"))

	require.NoError(p.t, p.edge.StartAPIServer(p.t.Context()))
	require.Equal(p.t, "Due", why(p.next(overdue)))
	require.True(p.t, p.can(p.next(output), "get pods -A"))
	require.True(p.t, p.can(p.next(leaked), "get pods"))
	p.edge.awaitRefused(p.bearer(leaked))

	// The Event's advice finishes the deletion.
	_, namespace, _ := strings.Cut(p.events("moved", "TargetAbandoned")[0].Message, "Namespace ")
	namespace, _, _ = strings.Cut(namespace, ".")
	p.edge.kubectl("delete", "namespace", namespace, "--wait=false")
	p.eventually("the target's clean-up", func() bool { return len(p.edge.madeFor("ClusterAccess/moved")) == 0 })
	p.edge.awaitRefused(p.bearer(abandoned))
}

// twoManagers makes the target manage itself too, with an object of the same name.
func twoManagers(p pair) {
	theirs, before := p.secret("ci", "healthy"), p.edge.madeFor("ClusterAccess/healthy")
	second := pair{p.edge, p.edge}
	second.namespaces("ci", "fleet")
	second.start("")
	second.firstKubeconfig("second")
	require.True(p.t, p.can(second.readyAccess("healthy", viewApps, target("second", false)), "get pods"))

	second.kubectl("delete", "clusteraccess/healthy", "--timeout="+patience.String())
	p.eventually("only the first one's work", func() bool { return slices.Equal(before, p.edge.madeFor("ClusterAccess/healthy")) })
	require.True(p.t, p.can(theirs, "get pods"))
}
