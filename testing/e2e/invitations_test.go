package e2e

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/latchkey-dev/latchkey/testing/controlplane"
	"github.com/latchkey-dev/latchkey/testing/fleet"
	"github.com/latchkey-dev/latchkey/testing/tools"
)

func TestInvitationsAndRegistrations(t *testing.T) {
	t.Parallel()
	c := newCluster(t, controlplane.Options{})
	require.NoError(t, c.AddClusterInfo(t.Context()))
	c.start("")

	c.step("an invitation waits for Fleet's CRD", func(c cluster) {
		c.kubectl("apply", "-f", example("clusterinvitation.yaml"))
		c.awaitInvitation("edge-1", "{.status.conditions[0].reason}=FleetNotInstalled")
		c.installFleet()
		c.awaitReady("-n", "fleet-default", "clusterinvitation/edge-1")
	})
	c.step("an agent registers and reads only its answer", agentRegisters)
	c.together(map[string]func(cluster){
		"an invitation admits one cluster":        oneCluster,
		"a holder cannot pose as another cluster": posingAsAnother,
		"an early start reads no earlier answer":  earlyStart,
		"an agent before Fleet 0.16 is served":    oldAgents,
		"an invitation ends on time":              invitationEnds,
		"one that Flux tracks stays as Ended":     trackedInvitationEnds,
		"Latchkey's annotations survive Flux":     annotationsUnderFlux,
		"revoking and suspending work":            revokeInvitation,
		"its author needs Fleet's own rights":     invitationPolicy,
		"a Registration follows its entrypoint":   registrationLifecycle,
	})
	c.step("a restart writes nothing", func(c cluster) {
		c.entrypoint("lasting", "registrationType: offline, regCode: %s, certificate: %s", c.code(), c.code())
		c.registration("lasting", "offline")
		restartWritesNothing("invitations")(c)
	})
	c.step("an invitation ends across a restart", func(c cluster) {
		agent := c.invite("overnight", "ttl: 15s")
		c.stop()
		c.start("")
		c.awaitEnded("overnight", agent)
	})
	c.step("a restore keeps a Registration that comes before its entrypoint", restoredRegistration)
	c.step("nothing leaks", nothingLeaks)
}

func (c cluster) installFleet() {
	c.t.Helper()
	require.NoError(c.t, c.InstallCRDs(c.t.Context(), filepath.Join(tools.Root(), "testing", "crds", "fleet-clusters.yaml")))
	c.installCRD("fleet-clusterregistrations.yaml")
}

func (c cluster) awaitInvitation(name, jsonpath string) {
	c.t.Helper()
	c.kubectl("wait", "-n", "fleet-default", "clusterinvitation/"+name, "--for=jsonpath="+jsonpath, "--timeout="+patience.String())
}

func invitationYAML(name, spec string) string {
	return "---\n{apiVersion: latchkey.dev/v1alpha1, kind: ClusterInvitation, metadata: {name: " + name + ", namespace: fleet-default}, spec: {" + spec + "}}"
}

func (c cluster) invite(name, spec string) *fleet.Agent {
	c.t.Helper()
	require.NoError(c.t, c.Apply(c.t.Context(), invitationYAML(name, spec)))
	return c.agent(name)
}

func (c cluster) agent(invitation string) *fleet.Agent {
	c.t.Helper()
	published := c.secret("fleet-default", invitation)
	require.EqualValues(c.t, "fleet.cattle.io/cluster-registration-values", published.Type)
	agent, err := fleet.NewAgent(published.Data["values"])
	require.NoError(c.t, err)
	c.leaks.Add("a clientRandom", agent.ClientRandom)
	return agent
}

func (c cluster) awaitEnded(name string, agent *fleet.Agent) {
	c.t.Helper()
	c.kubectl("wait", "-n", "fleet-default", "clusterinvitation/"+name, "--for=delete", "--timeout="+patience.String())
	c.awaitRefused(agent.Token)
	c.eventually("the clean-up", func() bool { return len(c.madeFor("ClusterInvitation/fleet-default/"+name)) == 0 })
}

func agentRegisters(c cluster) {
	ctx, agents := c.t.Context(), []*fleet.Agent{c.agent("edge-1"), c.invite("edge-2", "")}
	for _, agent := range agents {
		require.NoError(c.t, agent.Register(ctx, agent.ClusterNamespace))
		require.True(c.t, apierrors.IsForbidden(agent.Register(ctx, "default")))
	}
	c.awaitInvitation("edge-1", "{.status.registrations[0]}")
	require.Empty(c.t, c.kubectl("get", "namespace", agents[0].SystemRegistrationNamespace, "--ignore-not-found"))

	for _, agent := range agents {
		require.NoError(c.t, fleet.Answer(ctx, c, agent, agent.TokenName))
		c.eventually("the answer", func() bool { answer, _ := agent.Read(ctx, agent.AnswerName()); return answer == agent.TokenName })
	}
	_, err := agents[0].Read(ctx, agents[1].AnswerName())
	require.True(c.t, apierrors.IsForbidden(err))
}

func invitationEnds(c cluster) {
	agent := c.invite("brief", "ttl: 15s")
	require.NoError(c.t, agent.Register(c.t.Context(), agent.ClusterNamespace))
	c.awaitEnded("brief", agent)
}

func revokeInvitation(c cluster) {
	first := c.invite("leaked", "")
	published := c.secret("fleet-default", "leaked")
	c.annotate("-n", "fleet-default", "clusterinvitation/leaked", "latchkey.dev/revoke=1")
	c.next(published)
	second := c.agent("leaked")
	c.awaitRefused(first.Token)
	require.NoError(c.t, second.Register(c.t.Context(), second.ClusterNamespace))

	c.annotate("-n", "fleet-default", "clusterinvitation/leaked", "latchkey.dev/suspend=true")
	c.awaitRefused(second.Token)
}

func invitationPolicy(c cluster) {
	c.editor("host")
	for _, resource := range []string{"clusterregistrations.fleet.cattle.io", "clusterregistrationtokens.fleet.cattle.io", "secrets"} {
		plural, _, _ := strings.Cut(resource, ".")
		require.ErrorContains(c.t, c.applyAs("host", invitationYAML("hosted", "")), "you need the right to create "+plural+" in namespace fleet-default")
		c.allow("host", "fleet-default", "create", resource)
	}
	require.NoError(c.t, c.applyAs("host", invitationYAML("hosted", "")))
	c.awaitReady("-n", "fleet-default", "clusterinvitation/hosted")

	c.editor("guest")
	require.ErrorContains(c.t, c.applyAs("guest", invitationYAML("hosted", "ttl: 1w")), "you need the right")
}
