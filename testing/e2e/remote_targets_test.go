package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestRealTargets(t *testing.T) {
	t.Parallel()
	c, with := newPair(t, "--service-account-max-token-expiration=24h")
	c.together(map[string]func(cluster){
		"a proxy that answers 401 is named, and gone around": with(behindRancher("rancher-401", http.StatusUnauthorized)),
		"a proxy that answers 403 is named, and gone around": with(behindRancher("rancher-403", http.StatusForbidden)),
		"a namespace gets the labels that are demanded":      with(demandedLabels),
		"connect sets up, widens and repairs":                with(connecting),
		"connect leaves no admin behind when it fails":       with(failingToConnect),
	})
	c.step("connect leaves no admin behind when it is interrupted", with(interruptedConnect))
	c.together(map[string]func(cluster){
		"a target that is 700 ms away is served":     with(distantTarget),
		"a target with a webhook of 3 s is served":   with(targetWithSlowWebhook),
		"targets that never answer harm only theirs": with(silentTargets),
	})
	c.step("nothing leaks", nothingLeaks)
}

func behindRancher(name string, refusal int) func(pair) {
	return func(p pair) {
		url, ca := p.edge.rancher(refusal)
		p.storeKubeconfig(name, url, ca, fmt.Sprintf("token: %q", rancherToken))
		p.access(name, viewApps, target(name, false))
		advice := p.awaitCondition(name, "Ready", "TokenRejected")
		require.Contains(p.t, advice, "is a proxy, and does not accept the target's token")
		require.NotContains(p.t, advice, "--api-audiences")
		require.Nil(p.t, p.findSecret("ci", name))

		output := p.readyAccess(name, viewApps, target(name, false), fmt.Sprintf("outputs: [{namespace: ci, name: %s, server: %q}]", name, p.edge.URL()))
		require.Equal(p.t, p.edge.CA(), p.configOf(output.Data["kubeconfig"]).CAData)
		require.True(p.t, p.can(output, "get pods"))
		require.Regexp(p.t, `Works: +yes`, p.plugin("whois", p.bearer(output)))
		p.plugin("revoke --yes clusteraccess/" + name)
		require.False(p.t, p.edge.logsIn(p.bearer(output)))

		p.access(name, viewApps, target(name, false), argoOutput(name+"-argo", p.edge.URL()+"?name="+name))
		p.edge.listsPods(p.argoConfig(p.secret("ci", name+"-argo")))
		p.deleteAndAwaitClean(name)
	}
}

func demandedLabels(p pair) {
	p.edge.demandLabel("latchkey-labelled")
	p.firstKubeconfig("labelled")
	p.access("labelled", viewApps, target("labelled", true))
	require.Regexp(p.t, "spec.target.namespaceLabels.*name a team", p.awaitCondition("labelled", "Ready", "GrantFailed"))
	p.access("labelled", viewApps, target("labelled", true, "namespaceLabels: {team: not valid}"))
	require.Contains(p.t, p.awaitCondition("labelled", "Ready", "InvalidSpec"), "spec.target.namespaceLabels")
	require.True(p.t, p.can(p.readyAccess("labelled", viewApps, target("labelled", true, "namespaceLabels: {team: a, old: b}")), "get pods"))

	p.dropFirstKubeconfig("labelled")
	p.access("labelled", viewApps, target("labelled", true, "namespaceLabels: {team: b}"))
	require.Contains(p.t, p.awaitCondition("labelled", "Ready", "KubeconfigNeeded"), "namespaceLabels")
	p.firstKubeconfig("labelled")
	p.awaitReady("clusteraccess/labelled")
	require.Contains(p.t, p.edge.kubectl("get", "namespaces", "-l", "team=b,!old"), "latchkey-labelled")
	p.deleteAndAwaitClean("labelled")
}

func distantTarget(p pair) {
	line := p.edge.wire()
	line.Delay(700 * time.Millisecond)
	p.storeKubeconfig("distant", line.URL(), p.edge.CA(), p.admin("distant"))
	output := p.readyAccess("distant", viewApps, target("distant", true))
	p.dropFirstKubeconfig("distant")
	p.annotate("clusteraccess/distant", "latchkey.dev/revoke=1")
	p.edge.awaitRefused(p.bearer(output))
	require.True(p.t, p.edge.logsIn(p.bearer(p.next(output))))
	require.Empty(p.t, p.events("distant", "Unreachable"))
	line.Delay(0)
	p.deleteAndAwaitClean("distant")
}

func targetWithSlowWebhook(p pair) {
	p.edge.slowWebhook("hooked", 3*time.Second)
	p.firstKubeconfig("hooked")
	require.True(p.t, p.can(p.readyAccess("hooked", viewApps, target("hooked", false)), "get pods"))
	require.Empty(p.t, p.events("hooked", "Unreachable"))
	p.deleteAndAwaitClean("hooked")
}

// silentTargets leaves the measuring to the benchmarks, and shows that all others are served meanwhile.
func silentTargets(p pair) {
	output := p.independent("healthy", viewApps)
	silent := p.edge.wire()
	silent.Silence(true)
	p.storeKubeconfig("silent", silent.URL(), p.edge.CA(), "token: x")
	var manifests, names []string
	for i := range 100 {
		manifests = append(manifests, accessYAML(fmt.Sprint("silent-", i), viewApps, target("silent", false)))
		names = append(names, fmt.Sprint("clusteraccess/silent-", i))
	}
	require.NoError(p.t, p.Apply(p.t.Context(), strings.Join(manifests, "\n")))

	p.annotate("clusteraccess/healthy", "latchkey.dev/revoke=1")
	require.True(p.t, p.can(p.next(output), "get pods"))
	require.True(p.t, p.can(p.readyAccess("local", viewApps), "get pods"))
	for i := range 100 {
		p.awaitCondition(fmt.Sprint("silent-", i), "Ready", "Unreachable")
	}
	p.kubectl(append([]string{"delete", "--wait=false"}, names...)...)
	p.eventually("the deletions", func() bool { return !strings.Contains(p.kubectl("get", "clusteraccesses", "-o=name"), "silent-") })
}
