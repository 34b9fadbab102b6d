package hooks

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/latchkey-dev/latchkey/internal/engine/record"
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
