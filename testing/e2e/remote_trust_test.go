package e2e

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/kube/naming"
)

func TestRemoteAccessCanBeTrusted(t *testing.T) {
	t.Parallel()
	c, with := newPair(t)
	c.together(map[string]func(cluster){
		"nothing at the kubeconfig's name moves or hinders the renewer": with(squatter),
		"a new kubeconfig must show the pinned CA":                      with(pinnedCA),
		"changing the spec takes more than the kubeconfig's name":       with(editorOfARenewer),
		"a namespace that was made beforehand is not used":              with(premadeNamespace),
		"a huge answer is not read, and a redirect not followed":        with(badAnswers),
	})
	c.together(map[string]func(cluster){
		"a swap of grants is refused, and mayGrant allows one": with(swappedGrants),
		"ended access leaves nothing":                          with(endedAccess),
		"an output advertises only what is granted":            with(advertisedNamespaces),
		"a grant in a deleted namespace can be removed":        with(deletedNamespace),
		"a lost ledger is rebuilt by the renewer":              with(lostLedger("lost-renewer", true)),
		"a lost ledger is rebuilt with the kubeconfig":         with(lostLedger("lost-plain", false)),
		"a ledger that cannot be rebuilt costs nothing":        with(lostLedgerInAnOutage),
	})
	c.step("purge cleans the target of a lost ledger", with(purgeWithoutLedger))
}

var fingerprint = regexp.MustCompile(`spec.target.fingerprint to (\w+)`)

// awaitLookedAt waits until Latchkey has taken the kubeconfig's Secret into account.
func (p pair) awaitLookedAt(name string) {
	p.t.Helper()
	version := p.findSecret("fleet", name).ResourceVersion
	p.eventually("a look at the kubeconfig", func() bool { return p.accessStatus(name).Target.ObservedKubeconfig == version })
}

func squatter(p pair) {
	output := p.independent("squatted", viewApps)
	impostor, impostorCA := p.stranger(p.edge.posingAs())
	forwarder := p.edge.wire()
	p.edge.kubectl("create", "clusterrole", "peek", "--verb=get", "--resource=namespaces")
	p.edge.kubectl("create", "clusterrolebinding", "peek", "--clusterrole=peek", "--serviceaccount=apps:default")
	weak := "token: " + p.edge.kubectl("create", "token", "default", "-n", "apps")

	for i, put := range []func(){
		func() { p.storeKubeconfig("squatted", impostor.URL, impostorCA, "token: x") },
		func() {
			p.storeKubeconfig("squatted", impostor.URL, slices.Concat(p.edge.CA(), impostorCA), "token: x")
		},
		func() { p.storeKubeconfig("squatted", p.edge.URL(), slices.Concat(p.edge.CA(), impostorCA), weak) },
		func() { p.storeFile("squatted", "not a kubeconfig") },
		func() { p.storeKubeconfig("squatted", forwarder.URL(), p.edge.CA(), p.admin("squatted")) },
	} {
		put()
		p.awaitLookedAt("squatted")
		p.annotate("clusteraccess/squatted", fmt.Sprint("latchkey.dev/revoke=", i))
		p.eventually("the revocation", func() bool { return p.accessStatus("squatted").Target.LastHandledRevoke == fmt.Sprint(i) })
		output = p.next(output)
		p.awaitReady("clusteraccess/squatted")
		for _, content := range [][]byte{output.Data["kubeconfig"], p.renewer("squatted").Data["value"]} {
			require.Equal(p.t, p.edge.URL(), p.configOf(content).Host, i)
			require.Equal(p.t, p.edge.CA(), p.configOf(content).CAData, i)
		}
		require.True(p.t, p.can(output, "get pods"), i)
	}
	require.Zero(p.t, impostor.requests.Load())
	require.Zero(p.t, forwarder.Connections())
	p.awaitEvent("squatted", "DifferentCluster", impostor.URL)

	// The word of someone who may change the spec moves it.
	word := fingerprint.FindStringSubmatch(p.awaitCondition("squatted", "TargetReady", "TargetReady"))[1]
	renewer := p.renewer("squatted")
	p.access("squatted", viewApps, target("squatted", true, "fingerprint: '"+word+"'"))
	require.Equal(p.t, forwarder.URL(), p.configOf(p.next(output).Data["kubeconfig"]).Host)
	require.Equal(p.t, forwarder.URL(), p.configOf(p.next(renewer).Data["value"]).Host)
	p.dropFirstKubeconfig("squatted")
	p.deleteAndAwaitClean("squatted")
}

func pinnedCA(p pair) {
	admin := p.admin("pinned")
	p.storeKubeconfig("pinned", p.edge.URL(), p.edge.CA(), admin)
	output := p.readyAccess("pinned", viewApps, target("pinned", false))
	impostor, impostorCA := p.stranger(p.edge.posingAs())
	certificate, err := p.edge.KubeletCertificate()
	require.NoError(p.t, err)
	node := p.standIn(certificate, p.edge.posingAs())

	for _, put := range []func(){
		func() { p.storeKubeconfig("pinned", impostor.URL, impostorCA, "token: x") },
		func() { p.storeKubeconfig("pinned", impostor.URL, slices.Concat(p.edge.CA(), impostorCA), "token: x") },
		func() { p.storeKubeconfig("pinned", node.URL, p.edge.CA(), "token: x") },
	} {
		put()
		p.awaitLookedAt("pinned")
		require.Regexp(p.t, fingerprint, p.awaitCondition("pinned", "Ready", "DifferentCluster"))
		p.awaitCondition("pinned", "TargetReady", "DifferentCluster")
	}
	// This is longer than verifyInterval, in which the output's token is tried.
	p.awaitTicks("remote-access", 4)
	require.Zero(p.t, impostor.requests.Load()+node.requests.Load())
	require.Equal(p.t, output, p.findSecret("ci", "pinned"))

	moved := p.edge.wire()
	p.storeKubeconfig("pinned", moved.URL(), p.edge.CA(), admin)
	output = p.next(output)
	require.Equal(p.t, moved.URL(), p.configOf(output.Data["kubeconfig"]).Host)

	// Another CA takes a word, and then reaches the output.
	balancer, balancerCA := p.stranger(p.edge.forwardAs(rest.AnonymousClientConfig(p.edge.Config)))
	p.storeKubeconfig("pinned", balancer.URL, balancerCA, admin)
	word := fingerprint.FindStringSubmatch(p.awaitCondition("pinned", "Ready", "DifferentCluster"))[1]
	require.Zero(p.t, balancer.requests.Load())
	p.access("pinned", viewApps, target("pinned", false, "fingerprint: '"+word+"'"))
	output = p.next(output)
	require.Equal(p.t, balancerCA, p.configOf(output.Data["kubeconfig"]).CAData)
	require.True(p.t, p.can(output, "get pods"))
	p.deleteAndAwaitClean("pinned")
}

func editorOfARenewer(p pair) {
	const admin, stolen = "grants: [{clusterRole: cluster-admin}]", "outputs: [{namespace: ci, name: guarded}, {namespace: ci, name: stolen}]"
	p.independent("guarded", admin)
	p.editor("late")
	p.allow("late", "fleet", "get", "secrets", "guarded")
	p.allow("late", "ci", "create", "secrets")
	needed := "you need the right to get secrets/latchkey-renewer-guarded in namespace " + home
	for _, selfRenew := range []bool{true, false} {
		require.ErrorContains(p.t, p.applyAs("late", accessYAML("guarded", admin, stolen, target("guarded", selfRenew))), needed)
	}
	// Without selfRenew, the renewer stays until there is a kubeconfig, and so does the rule.
	p.readyAccess("guarded", admin, target("guarded", false))
	require.ErrorContains(p.t, p.applyAs("late", accessYAML("guarded", admin, stolen, target("guarded", false))), needed)
	p.editor("trusted")
	p.allow("trusted", "fleet", "get", "secrets", "guarded")
	p.allow("trusted", "ci", "create", "secrets")
	p.allow("trusted", home, "get", "secrets", "latchkey-renewer-guarded")
	require.NoError(p.t, p.applyAs("trusted", accessYAML("guarded", admin, target("guarded", true))))

	// Nor is the renewer had by making the object again before Latchkey has seen it go.
	resume := p.pause()
	p.kubectl("patch", "clusteraccess/guarded", "--as=late", "--type=merge", `-p={"metadata": {"finalizers": null}}`)
	p.kubectl("delete", "clusteraccess/guarded", "--as=late")
	require.NoError(p.t, p.applyAs("late", accessYAML("guarded", admin, stolen, target("guarded", true))))
	resume()
	p.awaitCondition("guarded", "Ready", "KubeconfigNeeded")
	require.Nil(p.t, p.findSecret("ci", "stolen"))
	p.deleteAndAwaitClean("guarded")
}

func premadeNamespace(p pair) {
	source := record.Source{Kind: "ClusterAccess", Name: "premade"}
	name := naming.Unique("latchkey-premade", p.kubectl("get", "namespace/kube-system", "-o=jsonpath={.metadata.uid}"), source.String())
	premake := func(annotations map[string]string) {
		namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: annotations}}
		source.Mark(&namespace.ObjectMeta)
		require.NoError(p.t, p.edge.Create(p.t.Context(), namespace))
	}
	refused := func() {
		p.eventually("a refusal", func() bool {
			return strings.Contains(p.awaitCondition("premade", "Ready", "GrantFailed"), "nothing shows that Latchkey made it")
		})
		require.Equal(p.t, []string{"Namespace/" + name}, p.edge.madeFor(source.String()))
	}
	premake(nil)
	p.firstKubeconfig("premade")
	p.access("premade", viewApps, target("premade", false))
	refused()

	p.edge.kubectl("delete", "namespace", name)
	p.awaitReady("clusteraccess/premade")

	// One that takes the place of Latchkey's own, with all of its annotations, is no better.
	own, err := kube.Find[corev1.Namespace](p.t.Context(), p.edge, "", name)
	require.NoError(p.t, err)
	admin := p.findSecret("fleet", "premade")
	p.kubectl("delete", "-n", "fleet", "secret/premade")
	p.awaitCondition("premade", "TargetReady", "KubeconfigNeeded")
	p.edge.kubectl("delete", "namespace", name)
	premake(own.Annotations)
	p.storeFile("premade", string(admin.Data["value"]))
	refused()
	p.kubectl("delete", "clusteraccess/premade", "--timeout="+patience.String())
	require.Empty(p.t, p.edge.kubectl("get", "namespace", name, "-o=jsonpath={.metadata.deletionTimestamp}"))
}

func badAnswers(p pair) {
	var bomb bytes.Buffer
	packer := gzip.NewWriter(&bomb)
	fmt.Fprint(packer, `{"kind": "Namespace", "x": "`, strings.Repeat("x", 64<<20))
	require.NoError(p.t, packer.Close())
	bomber, ca := p.stranger(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		_, _ = w.Write(bomb.Bytes())
	})
	p.storeKubeconfig("bomb", bomber.URL, ca, "token: x")
	p.access("bomb", viewApps, target("bomb", false))
	require.Contains(p.t, p.awaitCondition("bomb", "Ready", "BadAnswer"), "over 256 KiB")

	var followed atomic.Bool
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { followed.Store(true) }))
	defer elsewhere.Close()
	redirecting, ca := p.stranger(func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, elsewhere.URL, http.StatusFound) })
	p.storeKubeconfig("bomb", redirecting.URL, ca, "token: x")
	p.awaitLookedAt("bomb")
	require.Contains(p.t, p.awaitCondition("bomb", "Ready", "BadAnswer"), "redirect")
	require.False(p.t, followed.Load())
	p.deleteAndAwaitClean("bomb")
}
