package e2e

import (
	"strings"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/latchkey-dev/latchkey/testing/fleet"
)

// enrol has an agent register, and Fleet answer it.
func (c cluster) enrol(agent *fleet.Agent) *fleet.Agent {
	c.t.Helper()
	require.NoError(c.t, agent.Register(c.t.Context(), agent.ClusterNamespace))
	require.NoError(c.t, fleet.Answer(c.t.Context(), c, agent, agent.ClientID))
	return agent
}

func (c cluster) awaitAnswer(agent *fleet.Agent) {
	c.t.Helper()
	c.eventually("the answer", func() bool {
		answer, _ := agent.Read(c.t.Context(), agent.AnswerName())
		return answer == agent.ClientID
	})
}

func (c cluster) requireNoAnswer(agent *fleet.Agent, answer string) {
	c.t.Helper()
	// A right that was given with the refusal would have arrived by then.
	c.awaitTicks("invitations", 1)
	_, err := agent.Read(c.t.Context(), answer)
	require.True(c.t, apierrors.IsForbidden(err), err)
}

// agentFor is another holder of an invitation, which claims to be a certain cluster.
func (c cluster) agentFor(invitation, clientID string) *fleet.Agent {
	c.t.Helper()
	agent := c.agent(invitation)
	agent.ClientID = clientID
	return agent
}

func oneCluster(c cluster) {
	first := c.enrol(c.invite("single", ""))
	c.awaitAnswer(first)
	second := c.enrol(c.agent("single"))
	c.awaitEvent("single", "InvitationUsed", "raise spec.maxClusters")
	c.requireNoAnswer(second, second.AnswerName())

	c.awaitAnswer(c.enrol(c.agentFor("single", first.ClientID)))
	c.requireNoAnswer(second, second.AnswerName())
	c.apply("%s", invitationYAML("single", "maxClusters: 2"))
	c.awaitAnswer(second)
}

func posingAsAnother(c cluster) {
	victim := c.enrol(c.invite("victim", ""))
	c.awaitAnswer(victim)
	c.invite("thief", "")
	c.awaitTicks("invitations", 1)
	thief := c.enrol(c.agentFor("thief", victim.ClientID))
	c.awaitEvent("thief", "AlreadyRegistered", victim.ClientID)
	c.requireNoAnswer(thief, thief.AnswerName())

	squatter := c.agent("thief")
	squatter.TokenName = "victim"
	require.ErrorContains(c.t, squatter.Register(c.t.Context(), squatter.ClusterNamespace), "must name the invitation that this token is from")

	c.apply("%s", invitationYAML("thief", "clientIDs: ["+victim.ClientID+"]"))
	c.awaitAnswer(thief)
}

func earlyStart(c cluster) {
	earlier := c.enrol(c.invite("reused", ""))
	c.awaitAnswer(earlier)
	c.kubectl("delete", "-n", "fleet-default", "clusterinvitation/reused")
	c.awaitEnded("reused", earlier)

	c.apply(`{apiVersion: latchkey.dev/v1alpha1, kind: ClusterInvitation, spec: {ttl: 9999w, maxClusters: 9},
  metadata: {name: reused, namespace: fleet-default, annotations: {latchkey.dev/started-at: "2020-01-01T00:00:00Z"}}}`)
	later := c.enrol(c.agent("reused"))
	c.awaitAnswer(later)
	c.requireNoAnswer(later, earlier.AnswerName())
}

func oldAgents(c cluster) {
	// A label has room for neither name as it is: one is too long, and the other a number in YAML.
	var agents []*fleet.Agent
	for _, name := range []string{strings.Repeat("long.", 20) + "name", "1e3"} {
		c.apply("{apiVersion: latchkey.dev/v1alpha1, kind: ClusterInvitation, metadata: {name: %q, namespace: fleet-default}}", name)
		agent := c.agent(name)
		agent.Old = true
		agents = append(agents, agent)
	}
	own, other := agents[0], agents[1]
	given := own.Labels
	for _, tc := range []struct {
		old       bool
		tokenName string
		labels    map[string]string
		refusal   string
	}{
		{true, own.TokenName, other.Labels, "in spec.clusterLabels must name the invitation"},
		{true, own.TokenName, map[string]string{"latchkey.dev/invitation": ""}, "in spec.clusterLabels must name the invitation"},
		{true, own.TokenName, nil, "names no invitation"},
		{false, own.TokenName, other.Labels, "in spec.clusterLabels must name the invitation"},
		{false, other.TokenName, given, "registration-token must name the invitation"},
	} {
		poser := *own
		poser.Old, poser.TokenName, poser.Labels = tc.old, tc.tokenName, tc.labels
		require.ErrorContains(c.t, poser.Register(c.t.Context(), own.ClusterNamespace), tc.refusal)
	}

	c.awaitAnswer(c.enrol(own))
	c.awaitAnswer(c.enrol(other))
	c.requireNoAnswer(own, other.AnswerName())
}
