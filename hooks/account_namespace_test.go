package hooks

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/latchkey-dev/latchkey/internal/binding"
	"github.com/latchkey-dev/latchkey/internal/issuer/satoken"
	"github.com/latchkey-dev/latchkey/internal/kube/platform"
	"github.com/latchkey-dev/latchkey/internal/kube/secret"
	"github.com/latchkey-dev/latchkey/testing/harness"
)

const (
	accountPolicy    = "serviceaccount.latchkey.dev"
	accountNamespace = "{apiVersion: v1, kind: Namespace, metadata: {name: latchkey-accounts}}"
)

func deckhouseAccesses(t *testing.T, state ...string) *harness.Harness {
	h := accesses(t, append(state, accountNamespace, inForce(accountPolicy), inForce(joinPolicy), inForce("clusterinvitation.latchkey.dev"),
		inForce(accessPolicy), inForce(tokenPolicy))...)
	return inDeckhouse(h, accountPolicy, joinPolicy, "clusteraccess.latchkey.dev", "clusterinvitation.latchkey.dev", accessPolicy, tokenPolicy)
}

func deckhouseFleet(t *testing.T, state ...string) *harness.Harness {
	return inDeckhouse(fleet(t, append(state, accountNamespace, inForce(accountPolicy))...), accountPolicy, "clusterinvitation.latchkey.dev")
}

func guardedSince(since string) string { return enforcedInDeckhouse(accountPolicy, since) }

func accountOf(t *testing.T, published *corev1.Secret) string {
	claims, err := satoken.ReadClaims(secret.New(token(published)))
	require.NoError(t, err)
	return claims.Kubernetes.Namespace + "/" + claims.Kubernetes.Account.Name
}

func TestTheAccountsNamespaceIsMadeUnderItsPolicyAndRemembered(t *testing.T) {
	h := deckhouseAccesses(t, ci(""))
	h.Remove(accountNamespace)
	require.Regexp(t, "^Pending: waiting for Namespace latchkey-accounts", ready(h.Run(), "ci"))

	h.Apply(guardedSince("2030-01-01T12:00:01Z"))
	require.ErrorIs(t, h.After(time.Second).Use(Admission).Try(), binding.ErrWaiting)
	require.Empty(t, h.Writes)
	h.After(time.Second).Settle().Use(ClusterAccess).Settle()
	first := h.Secret("ci", "deploy")
	require.Regexp(t, "^latchkey-accounts/access-ci-", accountOf(t, first))

	// The policy was made again.
	h.Apply(guardedSince("2030-01-01T12:01:00Z"))
	require.Regexp(t, "^Pending", ready(h.Settle(), "ci"))
	require.Regexp(t, "^Ready", ready(h.After(time.Minute).Settle(), "ci"))
	require.Equal(t, first, h.Secret("ci", "deploy"))
	require.True(t, h.LogsIn(token(first)))
}

func TestANamespaceFromBeforeThePolicyGetsNoAccount(t *testing.T) {
	h := deckhouseAccesses(t, ci(""))
	h.Apply(guardedSince("2030-01-01T12:00:00Z"))
	require.Empty(t, h.After(time.Minute).Use(Admission).Run().Writes)
	require.Regexp(t, "^NamespaceConflict: .* delete it", ready(h.Use(ClusterAccess).Run(), "ci"))
	require.NotRegexp(t, "ServiceAccount|RoleBinding", h.Writes)

	h.Remove(accountNamespace)
	require.Regexp(t, "^Ready", ready(h.Use(Admission).Run().Use(ClusterAccess).Run(), "ci"))
}

func TestAnAccountInTheModulesNamespaceIsMoved(t *testing.T) {
	for _, s := range subjects {
		h := s.start(t, s.source(""))
		if !h.Platform.AccountsApart() {
			continue
		}
		h.Platform = platform.Standalone(platform.Deckhouse.Namespace)
		before := s.published(h.Settle())
		require.Regexp(t, "^d8-latchkey/", accountOf(t, before))

		h.Platform = platform.Deckhouse
		h.Remove(guardedSince(""))
		require.False(t, h.Settle().LogsIn(token(before)))
		var bindings rbacv1.RoleBindingList
		h.List(&bindings)
		require.Empty(t, bindings.Items, "no binding names an account in a namespace that is not known to be safe")

		h.Apply(guardedSince("2030-01-01T11:59:59Z"))
		after := s.published(h.Settle())
		require.Regexp(t, "^latchkey-accounts/", accountOf(t, after))
		require.Equal(t, "IdentityChanged", why(after))
		require.Equal(t, before.UID, after.UID)
		require.True(t, h.LogsIn(token(after)))
	}
}

func TestDeletingARecordRevokesThroughItsAnchor(t *testing.T) {
	const two = "outputs: [{namespace: ci, name: deploy, format: Token, server: External}, {namespace: ci, name: other, format: Token, server: External}]"
	h := deckhouseAccesses(t, accessYAML("ci", "", editApps, two)).Settle()
	kept, removed := token(h.Secret("ci", "deploy")), token(h.Secret("ci", "other"))
	for _, anchor := range h.Secrets("latchkey.dev/anchor") {
		h.Delete(h.Secret("d8-latchkey", anchor.Name))
	}
	h.Apply(ci(""))
	require.False(t, h.Settle().LogsIn(kept) || h.LogsIn(removed))
	require.True(t, h.LogsIn(token(h.Secret("ci", "deploy"))))
	require.Len(t, h.Secrets("latchkey.dev/anchor"), 1)
}
