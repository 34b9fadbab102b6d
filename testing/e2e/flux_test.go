package e2e

import (
	"strings"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/testing/fleet"
	"github.com/latchkey-dev/latchkey/testing/flux"
)

func (c cluster) fluxSync(manifest string) {
	c.t.Helper()
	require.NoError(c.t, flux.Sync(c.t.Context(), c, manifest))
}

func fluxExamples(c cluster) {
	c.kubectl("apply", "-f", example("clusteraccess-flux.yaml"), "-f", example("clusteraccess-flux-impersonate.yaml"))
	c.awaitReady("clusteraccess/flux", "clusteraccess/flux-deployer")
	// Flux takes the account from the Kustomization's own namespace.
	listAs := func(secret, account string) error {
		config := c.configOf(c.findSecret("flux-system", secret).Data["value"])
		config.Impersonate.UserName = "system:serviceaccount:flux-system:" + account
		_, err := kubernetes.NewForConfigOrDie(config).CoreV1().Pods("apps").List(c.t.Context(), metav1.ListOptions{})
		return err
	}
	c.listsPods(c.configOf(c.findSecret("flux-system", "apps-kubeconfig").Data["value"]))
	require.ErrorContains(c.t, listAs("apps-kubeconfig", "deployer"), "cannot impersonate")
	require.NoError(c.t, listAs("deployer-kubeconfig", "deployer"))
	require.ErrorContains(c.t, listAs("deployer-kubeconfig", "kustomize-controller"), "cannot impersonate")
}

func consentUnderFlux(c cluster) {
	const account = "{apiVersion: v1, kind: ServiceAccount, metadata: {name: vm, namespace: synced}}"
	c.namespaces("synced")
	c.fluxSync(account)
	c.workloadGroup("synced", "synced", "")
	c.awaitEvent("synced", "NoConsent", "")
	// The sync has to drop this one, or it would show nothing.
	c.annotate("-n", "synced", "serviceaccount/vm", "by-hand=true")

	_, command, _ := strings.Cut(c.events("synced", "NoConsent")[0].Message, "kubectl ")
	c.kubectl(strings.Fields(command)...)
	published := c.secret("synced", "synced-token")
	c.fluxSync(account)
	require.JSONEq(c.t, `{"latchkey.dev/workload-groups": "synced"}`,
		c.kubectl("get", "-n", "synced", "serviceaccount/vm", "-o=jsonpath={.metadata.annotations}"))
	c.awaitTicks("workload-tokens", 1)
	require.True(c.t, c.inMesh(published))
}

func (c cluster) invitation(name string) (found v1alpha1.ClusterInvitation) {
	c.t.Helper()
	require.NoError(c.t, c.Get(c.t.Context(), client.ObjectKey{Namespace: "fleet-default", Name: name}, &found))
	return found
}

func annotationsUnderFlux(c cluster) {
	c.fluxSync(invitationYAML("synced", ""))
	c.awaitReady("-n", "fleet-default", "clusterinvitation/synced")
	for _, command := range []string{"rotate", "revoke --yes", "suspend --yes"} {
		c.plugin(command + " -n fleet-default clusterinvitation/synced")
	}
	written := c.invitation("synced").Annotations
	for _, key := range []string{"rotate", "revoke", "suspend", "started-at"} {
		require.NotEmpty(c.t, written["latchkey.dev/"+key], key)
	}
	c.annotate("-n", "fleet-default", "clusterinvitation/synced", "by-hand=true")
	c.fluxSync(invitationYAML("synced", ""))
	require.Equal(c.t, written, c.invitation("synced").Annotations)
}

func trackedInvitationEnds(c cluster) {
	// An early start is what a restore leaves, and the creation time would give a later deadline.
	const start = "2020-01-01T00:00:00Z"
	c.namespaces("tracked")
	manifest := func(ttl, annotations string) string {
		return "{apiVersion: latchkey.dev/v1alpha1, kind: ClusterInvitation, spec: {ttl: " + ttl + "}, " +
			"metadata: {name: tracked, namespace: tracked, annotations: {" + annotations + "}}}"
	}
	await := func(jsonpath string) {
		c.kubectl("wait", "-n", "tracked", "clusterinvitation/tracked", "--for=jsonpath="+jsonpath, "--timeout="+patience.String())
	}
	c.fluxSync(manifest("9999w", "latchkey.dev/started-at: '"+start+"'"))
	await("{.status.conditions[0].reason}=Ready")
	agent, err := fleet.NewAgent(c.secret("tracked", "tracked").Data["values"])
	require.NoError(c.t, err)
	require.True(c.t, c.logsIn(agent.Token))

	c.fluxSync(manifest("1h", ""))
	await("{.status.conditions[0].reason}=Ended")
	await(`{.metadata.annotations.latchkey\.dev/started-at}=` + start)
	c.awaitRefused(agent.Token)
	c.eventually("all to go but its record and its ledger", func() bool {
		kept := func(made string) bool { return strings.HasPrefix(made, "Secret/latchkey-record-") }
		left := c.madeFor("ClusterInvitation/tracked/tracked")
		return len(left) == 2 && kept(left[0]) && kept(left[1])
	})

	c.fluxSync(manifest("1h", ""))
	c.awaitTicks("invitations", 1)
	require.Nil(c.t, c.findSecret("tracked", "tracked"))
	require.Contains(c.t, c.plugin("status -n tracked --check"), "Ended")
	require.EqualValues(c.t, 1, c.metric("latchkey_credential_problem", `reason="Ended",secret="tracked/tracked"`))
	_, said, err := c.tryPlugin("", "rotate -n tracked clusterinvitation/tracked")
	require.Error(c.t, err)
	require.Contains(c.t, said, "raise spec.ttl")
	c.plugin("revoke -n tracked --all --yes")
}
