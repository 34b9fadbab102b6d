package hooks

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/engine/rotation"
	"github.com/latchkey-dev/latchkey/testing/harness"
)

func conditionOf(h *harness.Harness, name string) metav1.Condition {
	return ptr.Deref(meta.FindStatusCondition(harness.Find[v1alpha1.ClusterAccess](h, "", "ci").Status.Conditions, name), metav1.Condition{})
}

func saysRevoked(h *harness.Harness) bool { return strings.Contains(h.Dump(), "revoked every token") }

func widened(source string) string {
	return strings.Replace(source, "grants: [", "grants: [{clusterRole: cluster-admin}, ", 1)
}

func TestATargetHasOnlyTheSpecsBindingsWhateverBecameOfTheLedger(t *testing.T) {
	for name, lose := range ledgerLosses {
		for _, s := range remoteSubjects {
			h, _ := s.served(t)
			earlier := ledgerOf(h)
			h.Apply(widened(s.source("")))
			require.Contains(t, boundRoles(h.Settle().Target), "cluster-admin")
			if renewer(h) != "" {
				h.Delete(firstKubeconfig())
			}
			held := output(h)

			lose(h, earlier)
			h.Apply(s.source(""))
			h.Settle().After(10 * time.Minute).Settings("verifyInterval: 10s").Settle()
			require.NotContains(t, boundRoles(h.Target), "cluster-admin", name)
			require.Regexp(t, "^Ready", ready(h, "ci"), name)
			require.True(t, h.Target.LogsIn(held), name)
		}
	}
}

func TestALedgerOfTheLastReleaseIsRebuiltWithoutAMirrorOrAPin(t *testing.T) {
	h, target := managing(t)
	for _, stored := range target.Secrets("") {
		if stored.Name == "ledger" {
			target.Delete(&stored)
		}
	}
	for _, stored := range h.Secrets(record.Type) {
		if rec, isRecord := believed(&stored); isRecord {
			rec.Pin = record.Pin{}
			require.NoError(t, rec.Encode(&stored))
			h.Put(&stored)
		}
	}
	held := []string{output(h), renewer(h)}
	h.Delete(ledgerOf(h))
	require.Regexp(t, "^Ready", ready(h.Settle(), "ci"))
	require.True(t, target.LogsIn(output(h)) && target.LogsIn(renewer(h)))
	require.False(t, slices.ContainsFunc(held, target.LogsIn), "nothing says that they were not revoked")
}

func TestWithEverythingLostAKubeconfigNeedsAWord(t *testing.T) {
	h, first := remoteSubjects[0].served(t)
	for _, stored := range h.Secrets(record.Type) {
		h.Delete(&stored)
	}
	require.Regexp(t, "^LedgerLost: .*set spec.target.fingerprint", ready(h.Settle(), "ci"))
	require.Equal(t, first, h.Secret("ci", "deploy"))

	h.Remove(remoteCI("", false))
	for range 3 {
		require.Contains(t, ready(h.After(rotation.Tick).Settle(), "ci"), "The deletion waits")
	}
	h.After(12 * time.Hour).Settle()
	require.Contains(t, h.Warnings("ci"), "TargetAbandoned: left in the target: Namespace latchkey-ci-")
	require.False(t, saysRevoked(h))
	require.Nil(t, h.Secret("ci", "deploy"))
}

func TestNothingSaysRevokedWhileATokenWorks(t *testing.T) {
	for name, end := range map[string]func(*harness.Harness){
		"revoking":   func(h *harness.Harness) { h.Apply(remoteCI("latchkey.dev/revoke: '1'", true)) },
		"suspending": func(h *harness.Harness) { h.Apply(remoteCI("latchkey.dev/suspend: 'true'", true)) },
		"ending":     func(h *harness.Harness) { h.Apply(endedCI) },
		"deleting":   func(h *harness.Harness) { h.Remove(remoteCI("", true)) },
		"abandoning": func(h *harness.Harness) {
			h.Apply(remoteCI("latchkey.dev/abandon: 'true'", true))
			h.Remove(remoteCI("", true))
		},
	} {
		for lost, lose := range map[string]func(*harness.Harness){
			"nothing":    func(*harness.Harness) {},
			"the ledger": func(h *harness.Harness) { h.Delete(ledgerOf(h)) },
			"every record": func(h *harness.Harness) {
				for _, stored := range h.Secrets(record.Type) {
					h.Delete(&stored)
				}
			},
		} {
			t.Run(name+", with "+lost+" lost", func(t *testing.T) {
				h, target := managing(t)
				held := output(h)
				target.Down = true
				lose(h)
				end(h)
				for range 5 {
					h.After(rotation.Tick).Settle()
				}
				require.True(t, target.LogsIn(held))
				require.False(t, saysRevoked(h))
				if name == "abandoning" {
					require.Contains(t, h.Warnings("ci"), "TargetAbandoned")
					return
				}
				require.NotContains(t, []string{"Ready", "Suspended", "Ended"}, conditionOf(h, "Ready").Reason)
				require.Equal(t, metav1.ConditionFalse, conditionOf(h, "TargetReady").Status)
				require.NotEqual(t, metav1.ConditionTrue, conditionOf(h, "SelfRenewing").Status)

				target.Down = false
				h.After(rotation.Tick).Settle()
				require.False(t, target.LogsIn(held))
			})
		}
	}
}

func TestTheRenewerIsSaidToBeRevokedOnlyOnceItIs(t *testing.T) {
	h, target := managing(t)
	held := renewer(h)
	target.Refuse = func(write string) error {
		if strings.Contains(write, "renewer-a") || strings.HasPrefix(write, "delete Secret") {
			return errors.New("denied")
		}
		return nil
	}
	h.Apply(remoteCI("latchkey.dev/revoke: '1'", true))
	handled := func() string {
		return harness.Find[v1alpha1.ClusterAccess](h, "", "ci").Status.Target.LastHandledRevoke
	}
	require.NotRegexp(t, "revoked every (earlier token|token published in Secret latchkey/)", h.Settle().Dump())
	require.True(t, target.LogsIn(held))
	require.Empty(t, handled())

	target.Refuse = nil
	require.Contains(t, h.After(rotation.Tick).Settle().Dump(), "revoked every earlier token of Latchkey's own")
	require.False(t, target.LogsIn(held))
	require.Equal(t, "1", handled())
}

func TestACrashInATeardownLeavesNothingThatNoEventNames(t *testing.T) {
	for survived := range 24 {
		h, target := managing(t)
		held := []string{output(h), renewer(h)}
		h.Remove(remoteCI("", true))
		crashAfter(h, survived)
		require.Nil(t, harness.Find[v1alpha1.ClusterAccess](h.Settle(), "", "ci"), survived)
		require.False(t, slices.ContainsFunc(held, target.LogsIn), survived)
		require.NotContains(t, boundRoles(target), "apps/edit", survived)
		var namespaces corev1.NamespaceList
		target.List(&namespaces)
		require.Len(t, namespaces.Items, 1, survived)
		require.Empty(t, slices.Concat(h.Secrets(record.Type), h.Secrets(corev1.SecretTypeOpaque)), survived)
	}
}

func TestALedgerFromAnEarlierDayHidesNoGrantThatMayGrantAllowed(t *testing.T) {
	narrow := strings.Replace(remoteCI("", true), "selfRenew: true", "selfRenew: true, mayGrant: [{clusterRole: cluster-admin}]", 1)
	h := withTarget(t, narrow).Settle()
	earlier := ledgerOf(h)
	h.Delete(firstKubeconfig())
	h.Apply(widened(narrow))
	require.Contains(t, boundRoles(h.Settle().Target), "cluster-admin")

	h.Put(earlier)
	h.Apply(narrow)
	require.NotContains(t, boundRoles(h.Settle().Target), "cluster-admin")
}

func TestAnAccessThatIsMadeAgainKeepsItsOutputAndNotTheRenewer(t *testing.T) {
	for _, loseLedger := range []bool{false, true} {
		h, target := managing(t)
		first, held := h.Secret("ci", "deploy"), renewer(h)
		export(h, *harness.Find[v1alpha1.ClusterAccess](h, "", "ci"))
		if loseLedger {
			h.Delete(ledgerOf(h))
		}
		h.Apply(strings.Replace(remoteCI("", true), "outputs: [", "outputs: [{namespace: ci, name: stolen, format: Token, server: External}, ", 1))
		require.Regexp(t, "^KubeconfigNeeded", ready(h.Settle(), "ci"))
		require.Nil(t, h.Secret("ci", "stolen"))
		require.False(t, target.LogsIn(held) || target.LogsIn(token(first)))

		h.Put(firstKubeconfig())
		require.True(t, target.LogsIn(output(h.Settle())))
		require.Equal(t, first.UID, h.Secret("ci", "deploy").UID)
	}
}

func TestAnAccessThatIsMadeAgainForAnotherTargetStartsAfresh(t *testing.T) {
	h, target := managing(t)
	held := output(h)
	export(h, *harness.Find[v1alpha1.ClusterAccess](h, "", "ci"))
	other := firstKubeconfig()
	other.Name = "other"
	h.Put(other)
	h.Apply(strings.Replace(remoteCI("", true), "name: admin", "name: other", 1))
	require.Regexp(t, "^Ready", ready(h.Settle(), "ci"))
	require.False(t, target.LogsIn(held))
	require.True(t, target.LogsIn(output(h)))
}
