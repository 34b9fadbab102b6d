package hooks

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/kube/naming"
	"github.com/latchkey-dev/latchkey/testing/harness"
)

// claim is a registration whose name is also its secret.
func claim(name, tokenName, clientID string) string {
	return fmt.Sprintf(`{apiVersion: fleet.cattle.io/v1alpha1, kind: ClusterRegistration, spec: {clientID: %s, clientRandom: %s},
  metadata: {name: %[2]s, namespace: fleet, labels: {fleet.cattle.io/registration-token: %s}}}`, clientID, name, tokenName)
}

func fleetCluster(clientID string) string {
	return fmt.Sprintf("{apiVersion: fleet.cattle.io/v1alpha1, kind: Cluster, metadata: {name: %s, namespace: fleet}, spec: {clientID: %[1]s}}", clientID)
}

func inviting(t *testing.T, spec string, earlier ...string) *harness.Harness {
	h := fleet(t, append(earlier, "{apiVersion: v1, kind: Namespace, metadata: {name: cattle-fleet-clusters-system}}")...)
	h.After(time.Second).Apply(invitationYAML("9999w"+spec, "latchkey.dev/started-at: '2020-01-01T00:00:00Z'"))
	return h.Settle()
}

// register does as Fleet would before Latchkey looks, and reports whether the invitation may read the answer.
func register(h *harness.Harness, name, clientID string) bool {
	h.After(time.Second).Apply(claim(name, "edge", clientID), fleetCluster(clientID))
	return answered(h.Settle(), name, clientID)
}

func answered(h *harness.Harness, name, clientID string) bool {
	var roles rbacv1.RoleList
	h.List(&roles)
	answer := fmt.Sprintf("c-%x", sha256.Sum256([]byte(clientID+name)))[:63]
	return slices.ContainsFunc(roles.Items, func(role rbacv1.Role) bool { return slices.Contains(role.Rules[0].ResourceNames, answer) })
}

func TestAnEarlyStartGetsNoEarlierClustersAnswer(t *testing.T) {
	h := inviting(t, ", maxClusters: 9", claim("earlier", "edge", "a"))
	require.False(t, answered(h, "earlier", "a"))
	require.Empty(t, theInvitation(h).Status.Registrations)
}

func TestAnInvitationAdmitsOneClusterWhoseAgentMayTryAgain(t *testing.T) {
	h := inviting(t, "")
	require.True(t, register(h, "first", "a"))
	require.False(t, register(h, "other", "b"))
	require.Contains(t, h.Warnings("edge"), "InvitationUsed: registration other gets no answer")

	// Fleet deletes the earlier registrations of a cluster.
	h.Remove(claim("first", "edge", "a"))
	require.False(t, answered(h.Settle(), "other", "b"))
	require.True(t, register(h, "again", "a"))
}

func TestMaxClustersAdmitsMoreAndCanBeRaised(t *testing.T) {
	h := inviting(t, ", maxClusters: 2")
	require.Equal(t, []bool{true, true, false}, []bool{register(h, "a1", "a"), register(h, "b1", "b"), register(h, "c1", "c")})
	h.Apply(invitationYAML("9999w, maxClusters: 3", "latchkey.dev/started-at: '2020-01-01T00:00:00Z'"))
	require.True(t, answered(h.Settle(), "c1", "c"))
}

func TestAClusterThatIsRegisteredGetsNoAnswerUnlessItIsNamed(t *testing.T) {
	for _, known := range []string{fleetCluster("victim"), claim("theirs", "other", "victim")} {
		h := inviting(t, "", known)
		require.False(t, register(h, "stolen", "victim"))
		require.Contains(t, h.Warnings("edge"), "add the ID to spec.clientIDs")
		require.True(t, register(h, "own", "a"), "the refusal has not used the invitation up")

		named := inviting(t, ", clientIDs: [' victim']", known)
		require.False(t, register(named, "own", "a"), "the place is kept for the cluster that is named")
		require.True(t, register(named, "again", "victim"))
	}
}

func TestAClusterThatRegistersAfterTheInvitationIsMadeIsSafeToo(t *testing.T) {
	h := inviting(t, "")
	h.After(time.Second).Apply(fleetCluster("victim"))
	require.False(t, register(h, "stolen", "victim"))
}

func TestAnInvitationOfTheSameNameDoesNotInheritClusters(t *testing.T) {
	h := inviting(t, "")
	require.True(t, register(h, "first", "a"))
	h.Remove(edge(""))
	h.After(time.Second).Apply(edge(""))
	require.False(t, register(h.Settle(), "again", "a"))
	require.False(t, answered(h, "first", "a"))
}

func TestAnInvitationWhoseLedgerHasNoListKeepsItsClustersAndTakesNoMore(t *testing.T) {
	h := inviting(t, "")
	stored := ledgerOf(h)
	ledger, _ := record.DecodeLedger(stored)
	ledger.Invited = record.Invited{}
	require.NoError(t, ledger.Encode(stored))
	h.Put(stored)
	h.Apply(claim("a1", "edge", "a"), claim("b1", "edge", "b"))

	require.True(t, answered(h.Settle(), "a1", "a") && answered(h, "b1", "b"))
	require.False(t, register(h, "c1", "c"))
}

// oldClaim is a claim as an agent before Fleet 0.16 makes it, but for any labels that are given.
func oldClaim(name, invitation, clientID, labels string) string {
	return fmt.Sprintf(`{apiVersion: fleet.cattle.io/v1alpha1, kind: ClusterRegistration, metadata: {name: %s, namespace: fleet, labels: {%s}},
  spec: {clientID: %s, clientRandom: %[1]s, clusterLabels: {latchkey.dev/invitation: %[4]s}}}`, name, labels, clientID, invitation)
}

func TestWhichInvitationARegistrationIsFrom(t *testing.T) {
	for _, tc := range []struct {
		name, inSpec, labels string
		answered             bool
	}{
		{"an old agent names it in the spec", "edge", "", true},
		{"a new agent names it twice", "edge", "fleet.cattle.io/registration-token: edge", true},
		{"an old agent names another", "other", "", false},
		{"the label names another, and the spec this one", "edge", "fleet.cattle.io/registration-token: other", false},
		{"the label names this one, and the spec another", "other", "fleet.cattle.io/registration-token: edge", true},
	} {
		t.Run(tc.name, func(t *testing.T) {
			h := inviting(t, "")
			h.After(time.Second).Apply(oldClaim("first", tc.inSpec, "a", tc.labels), fleetCluster("a"))
			require.Equal(t, tc.answered, answered(h.Settle(), "first", "a"))
			require.Equal(t, !tc.answered, register(h, "second", "b"), "only its own registration uses an invitation up")
		})
	}
}

func TestAnOldAgentCannotClaimAClusterThatFleetKnows(t *testing.T) {
	h := inviting(t, "", oldClaim("theirs", "other", "victim", ""))
	h.After(time.Second).Apply(oldClaim("stolen", "edge", "victim", ""))
	require.False(t, answered(h.Settle(), "stolen", "victim"))
	require.Contains(t, h.Warnings("edge"), "AlreadyRegistered")
}

func TestAnInvitationCannotTakeTheShortenedNameOfAnother(t *testing.T) {
	named := func(name string) string { return strings.Replace(edge(""), "name: edge", "name: "+name, 1) }
	long := strings.Repeat("x", 64)
	short := naming.Label(long)
	h := fleet(t, named(long)).Settle()
	first := h.Secret("fleet", long)
	require.Contains(t, string(first.Data["values"]), "labels:\n  latchkey.dev/invitation: "+short+"\n")

	h.After(time.Second).Apply(named(short))
	require.Nil(t, h.Settle().Secret("fleet", short))
	require.Contains(t, h.Warnings(short), "as it does the invitation "+long)
	require.True(t, h.LogsIn(token(first)))
}
