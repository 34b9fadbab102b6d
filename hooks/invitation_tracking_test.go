package hooks

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/latchkey-dev/latchkey/testing/harness"
)

const (
	byFlux     = "kustomize.toolkit.fluxcd.io/name: apps"
	startedNow = "latchkey.dev/started-at: '2030-01-01T12:00:00Z'"
)

func labelledInvitation(ttl, labels, annotations string) string {
	return strings.Replace(invitationYAML(ttl, annotations), "metadata: {", fmt.Sprintf("metadata: {labels: {%s}, ", labels), 1)
}

func invitationState(h *harness.Harness) string { return theInvitation(h).Status.Conditions[0].Reason }

func TestATrackedInvitationStaysAsEndedWithNothingElse(t *testing.T) {
	for _, tc := range []struct{ name, labels, annotations string }{
		{"Argo CD, by annotation", "", "argocd.argoproj.io/tracking-id: 'apps:latchkey.dev/ClusterInvitation:fleet/edge'"},
		{"Argo CD, by its default label", "app.kubernetes.io/instance: apps", ""},
		{"Argo CD, by the label that it recommends", "argocd.argoproj.io/instance: apps", ""},
		{"a Kustomization", byFlux, ""},
		{"a HelmRelease", "helm.toolkit.fluxcd.io/name: apps", ""},
		{"Helm", "app.kubernetes.io/managed-by: Helm", "meta.helm.sh/release-name: apps"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			h := fleet(t, labelledInvitation("5m", tc.labels, tc.annotations)).Settle()
			first := token(h.Secret("fleet", "edge"))
			require.Equal(t, "Ready", invitationState(h.After(5*time.Minute-time.Second).Settle()))

			require.False(t, h.After(time.Second).Settle().LogsIn(first))
			require.Equal(t, "Ended", invitationState(h))
			require.Empty(t, theInvitation(h).Status.SecretName)
			require.Nil(t, h.Secret("fleet", "edge"))
			accounts, roles, bindings := &corev1.ServiceAccountList{}, &rbacv1.RoleList{}, &rbacv1.RoleBindingList{}
			h.List(accounts)
			h.List(roles)
			h.List(bindings)
			require.Zero(t, len(accounts.Items)+len(roles.Items)+len(bindings.Items))
			require.Empty(t, h.Warnings("edge"))
			require.Empty(t, h.Settings("verifyInterval: 5s").After(24*time.Hour).Run().Writes)
		})
	}
}

func endedInvitation(t *testing.T) *harness.Harness {
	return fleet(t, labelledInvitation("5m", byFlux, "")).Settle().After(time.Hour).Settle()
}

func TestAnEndedInvitationIsServedAgainIfItsTTLIsRaised(t *testing.T) {
	h := endedInvitation(t)
	h.Apply(labelledInvitation("2h", byFlux, startedNow))
	published := h.Settle().Secret("fleet", "edge")
	require.True(t, h.LogsIn(token(published)))
	require.Equal(t, "2030-01-01T14:00:00Z", published.Annotations["latchkey.dev/expires-at"])
}

func TestAnEndedInvitationGoesOnceNothingTracksIt(t *testing.T) {
	h := endedInvitation(t)
	h.Apply(labelledInvitation("5m", "team: a", startedNow))
	require.Nil(t, theInvitation(h.Settle()))
}

func TestTheStartOfARestoredInvitationSurvivesASyncThatDropsIt(t *testing.T) {
	const start = "2030-01-01T10:00:00Z"
	h := fleet(t, labelledInvitation("1h", byFlux, "latchkey.dev/started-at: '"+start+"'")).Settle()
	h.Apply(labelledInvitation("1h", byFlux, ""))
	require.Nil(t, h.Settle().Secret("fleet", "edge"))
	require.Equal(t, "Ended", invitationState(h))
	require.Equal(t, start, theInvitation(h).Annotations["latchkey.dev/started-at"])

	h.Apply(labelledInvitation("1h", byFlux, startedNow))
	require.Nil(t, h.Settle().Secret("fleet", "edge"))
	require.Equal(t, "Ended", invitationState(h))
	require.Equal(t, "2030-01-01T12:00:00Z", theInvitation(h).Annotations["latchkey.dev/started-at"], "Latchkey does not fight the tool")
}

func TestTheSecretOfAnEndedInvitationIsDeletedOnceItCanBe(t *testing.T) {
	h := fleet(t, labelledInvitation("5m", byFlux, "")).Settle()
	first := token(h.Secret("fleet", "edge"))
	h.Refuse = forbid("delete Secret/fleet/edge")
	require.False(t, h.After(5*time.Minute).Settle().LogsIn(first))
	require.Contains(t, h.Warnings("edge"), "cannot delete Secret fleet/edge")

	h.Refuse = nil
	require.Nil(t, h.Settle().Secret("fleet", "edge"))
	require.Equal(t, "Ended", invitationState(h))
}

func TestAnEndedInvitationLeavesAnotherSecretOfItsNameAlone(t *testing.T) {
	h := endedInvitation(t)
	h.Apply("{apiVersion: v1, kind: Secret, metadata: {name: edge, namespace: fleet, labels: {latchkey.dev/credential: invitation}}}")
	require.NotNil(t, h.Settle().Secret("fleet", "edge"))
}
