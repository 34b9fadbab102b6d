package hooks

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/testing/harness"
)

func invitationYAML(ttl, annotations string) string {
	return fmt.Sprintf("{apiVersion: latchkey.dev/v1alpha1, kind: ClusterInvitation, metadata: {name: edge, namespace: fleet, annotations: {%s}}, spec: {ttl: %s}}",
		annotations, ttl)
}

func edge(annotations string) string {
	return invitationYAML("24h", "latchkey.dev/started-at: '2030-01-01T12:00:00Z', "+annotations)
}

func fleet(t *testing.T, state ...string) *harness.Harness {
	return harness.New(t, Invitations, append(state, rootCA(testCA()), endpoints, inForce("clusterinvitation.latchkey.dev"),
		servedCRD("clusterregistrations.fleet.cattle.io", "v1alpha1"))...)
}

func theInvitation(h *harness.Harness) *v1alpha1.ClusterInvitation {
	return harness.Find[v1alpha1.ClusterInvitation](h, "fleet", "edge")
}

func TestTheStartIsNotedBeforeAnythingIsPublished(t *testing.T) {
	h := fleet(t, invitationYAML("1h", "latchkey.dev/started-at: '2031-01-01T00:00:00Z'"))
	require.Nil(t, h.After(time.Minute).Run().Secret("fleet", "edge"))
	require.Equal(t, "2030-01-01T12:00:00Z", theInvitation(h).Annotations["latchkey.dev/started-at"])
	require.Equal(t, "2030-01-01T13:00:00Z", h.Run().Secret("fleet", "edge").Annotations["latchkey.dev/expires-at"])
}

func TestARestoredInvitationPastItsDeadlineGetsNothing(t *testing.T) {
	h := fleet(t, invitationYAML("1h", "latchkey.dev/started-at: '2030-01-01T11:00:00Z'")).Run()
	require.Nil(t, theInvitation(h))
	require.NotContains(t, strings.Join(h.Writes, " "), "ServiceAccount")
}

func TestAnInvitationEndsAtItsDeadlineWhichFollowsItsTTL(t *testing.T) {
	h := fleet(t, edge("")).Run()
	h.After(time.Minute).Apply(invitationYAML("5m", "latchkey.dev/started-at: '2030-01-01T12:00:00Z'"))
	published := h.Run().Secret("fleet", "edge")
	require.Equal(t, harness.Start.Add(5*time.Minute), theInvitation(h).Status.ExpiresAt.UTC())

	require.Empty(t, h.After(4*time.Minute-time.Second).Run().Writes)
	require.True(t, h.LogsIn(token(published)))
	require.False(t, h.After(time.Second).Run().LogsIn(token(published)))
	require.Nil(t, theInvitation(h))
	require.Nil(t, h.Run().Secret("fleet", "edge"))
}

func TestAShortGrantIsRenewedUntilTheDeadline(t *testing.T) {
	h := fleet(t, edge(""))
	h.MaxTokenTTL = 10 * time.Hour
	for range 24 {
		require.True(t, h.Run().After(time.Hour-time.Second).LogsIn(token(h.Secret("fleet", "edge"))))
		h.After(time.Second)
	}
	require.Equal(t, "2030-01-02T12:00:00Z", h.Secret("fleet", "edge").Annotations["latchkey.dev/expires-at"])
}

func TestDisablingRevokesAndDeletesNoInvitation(t *testing.T) {
	h := fleet(t, edge("")).Run()
	require.False(t, h.Settings("invitations: {enabled: false}").Run().LogsIn(token(h.Secret("fleet", "edge"))))
	require.NotNil(t, theInvitation(h.After(48*time.Hour).Run()))
}

func TestOnlyItsOwnInviteesAnswersAreReadable(t *testing.T) {
	registration := func(name, namespace, tokenName string) string {
		return fmt.Sprintf(`{apiVersion: fleet.cattle.io/v1alpha1, kind: ClusterRegistration, spec: {clientID: %s, clientRandom: c},
  metadata: {name: %[1]s, namespace: %s, labels: {fleet.cattle.io/registration-token: %s}}}`, name, namespace, tokenName)
	}
	readable := func(h *harness.Harness) (names []string) {
		var roles rbacv1.RoleList
		h.List(&roles)
		for _, role := range roles.Items {
			if role.Namespace == "answers" {
				require.NotEmpty(t, role.Rules[0].ResourceNames)
				names = role.Rules[0].ResourceNames
			}
		}
		return names
	}
	h := fleet(t, registration("earlier", "fleet", "edge")).Settings("invitations: {systemRegistrationNamespace: answers, systemNamespace: agents}")
	h.After(time.Second).Apply(invitationYAML("1h", ""), registration("ab", "fleet", "edge"), registration("x", "fleet", "other"), registration("z", "other", "edge"))
	require.Contains(t, string(h.Run().Run().Secret("fleet", "edge").Data["values"]), "internal:\n  systemNamespace: agents\n")
	require.Equal(t, []string{"ab"}, theInvitation(h).Status.Registrations)
	require.Empty(t, readable(h))

	h.Apply("{apiVersion: v1, kind: Namespace, metadata: {name: answers}}")
	// This is the SHA-256 of "abc".
	require.Equal(t, []string{"c-ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f2001"}, readable(h.Run()))
	h.Remove(registration("ab", "fleet", "edge"))
	require.Empty(t, readable(h.Run()))
}
