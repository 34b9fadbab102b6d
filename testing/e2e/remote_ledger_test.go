package e2e

import (
	"slices"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/latchkey-dev/latchkey/internal/capability/access/remote"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/testing/wire"
)

func ledgerName(access string) string {
	return record.LedgerName(remote.Name, record.Source{Kind: "ClusterAccess", Name: access})
}

func (p pair) deleteLedger(access string) {
	p.kubectl("delete", "secret", "-n", home, ledgerName(access))
}

func (p pair) damageLedger(access string) {
	p.annotate("secret", "-n", home, p.secret(home, ledgerName(access)).Name, record.AnnotationState+"={")
}

// overWire makes an access whose target can be silenced.
func (p pair) overWire(name, grants string, selfRenew bool) (*corev1.Secret, *wire.Wire) {
	p.t.Helper()
	line := p.edge.wire()
	p.storeKubeconfig(name, line.URL(), p.edge.CA(), p.admin(name))
	output := p.readyAccess(name, grants, target(name, selfRenew))
	if selfRenew {
		p.dropFirstKubeconfig(name)
	}
	return output, line
}

func lostLedger(name string, selfRenew bool) func(pair) {
	return func(p pair) {
		output, line := p.overWire(name, viewBoth, selfRenew)
		for _, lose := range []func(string){p.deleteLedger, p.damageLedger} {
			lose(name)
			p.eventually("a whole ledger", func() bool {
				ledger, _ := record.DecodeLedger(p.secret(home, ledgerName(name)))
				return ledger.Applied != "" && ledger.Failure.Problem == nil
			})
			p.awaitReady("clusteraccess/" + name)
			require.Equal(p.t, output, p.findSecret("ci", name))
			require.True(p.t, p.can(output, "get pods -n other"))
		}
		require.Empty(p.t, p.events(name, "Revoked"))

		// The grant that is dropped meanwhile is then in neither the spec nor a ledger.
		line.Silence(true)
		p.access(name, viewApps, target(name, selfRenew))
		p.deleteLedger(name)
		line.Silence(false)
		p.eventually("the withdrawal", func() bool { return !p.can(output, "get pods -n other") })

		line.Silence(true)
		p.damageLedger(name)
		p.kubectl("delete", "clusteraccess/"+name, "--wait=false")
		line.Silence(false)
		p.kubectl("wait", "--for=delete", "clusteraccess/"+name, "--timeout="+patience.String())
		p.eventually("the target's clean-up", func() bool { return len(p.edge.madeFor("ClusterAccess/"+name)) == 0 })
		require.Empty(p.t, p.madeFor("ClusterAccess/"+name))
		p.edge.awaitRefused(p.bearer(output))
	}
}

func lostLedgerInAnOutage(p pair) {
	output, line := p.overWire("cut-off", viewApps, true)
	renewer := p.renewer("cut-off")
	line.Silence(true)
	p.deleteLedger("cut-off")
	require.Contains(p.t, p.awaitCondition("cut-off", "TargetReady", "LedgerLost"), "cannot be reached")
	p.awaitCondition("cut-off", "Ready", "LedgerLost")
	p.awaitCondition("cut-off", "SelfRenewing", "LedgerLost")

	p.annotate("clusteraccess/cut-off", "latchkey.dev/suspend=true")
	p.awaitCondition("cut-off", "Ready", "RevokeFailed")
	p.pluginFails("", "suspend clusteraccess/cut-off --yes --timeout=3s", "RevokeFailed")
	require.Empty(p.t, p.events("cut-off", "Revoked"))
	require.Equal(p.t, renewer, p.renewer("cut-off"))
	require.True(p.t, p.edge.logsIn(p.bearer(output)))

	line.Silence(false)
	p.awaitCondition("cut-off", "Ready", "Suspended")
	p.edge.awaitRefused(p.bearer(output))
	p.deleteAndAwaitClean("cut-off")
}

func purgeWithoutLedger(p pair) {
	output := p.independent("purged", viewApps)
	stranded, line := p.overWire("stranded", viewApps, true)
	nothingLeaks(p.cluster)
	p.stop()
	p.deleteLedger("purged")
	line.Silence(true)

	p.pluginFails("", "purge --yes", "pass --abandon")
	require.NotNil(p.t, p.renewer("stranded"))
	require.Regexp(p.t, "may still work:\nClusterAccess/stranded: left in the target: .*RoleBinding apps/", p.plugin("purge --yes --abandon"))
	require.False(p.t, p.edge.logsIn(p.bearer(output)))
	require.True(p.t, p.edge.logsIn(p.bearer(stranded)))
	require.Empty(p.t, p.events("stranded", "Revoked"))
	p.eventually("the target's clean-up", func() bool { return len(p.edge.madeFor("ClusterAccess/purged")) == 0 })
	require.Empty(p.t, slices.Concat(p.madeFor("ClusterAccess/purged"), p.madeFor("ClusterAccess/stranded")))
}
