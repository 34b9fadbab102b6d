package hooks

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/engine/rotation"
	"github.com/latchkey-dev/latchkey/internal/kube/kubeconfig"
	"github.com/latchkey-dev/latchkey/internal/settings/duration"
	"github.com/latchkey-dev/latchkey/testing/harness"
)

const kubeSystem = "{apiVersion: v1, kind: Namespace, metadata: {name: kube-system}}"

func firstKubeconfig() *corev1.Secret {
	given := &corev1.Secret{Data: map[string][]byte{"value": []byte(harness.TargetKubeconfig)}}
	given.Namespace, given.Name = "fleet", "admin"
	return given
}

func remoteCI(annotations string, selfRenew bool) string {
	return accessYAML("ci", annotations, editApps, deployToken,
		fmt.Sprintf("target: {kubeconfigSecretRef: {namespace: fleet, name: admin, key: value}, selfRenew: %t}", selfRenew))
}

var endedCI = strings.Replace(remoteCI("", true), "spec: {", `spec: {expiresAt: "2030-01-01T12:00:00Z", `, 1)

// withTarget has a remote cluster, and an admin's kubeconfig for it.
func withTarget(t *testing.T, state ...string) *harness.Harness {
	h := accesses(t, append(state, kubeSystem)...).Use(RemoteAccess)
	h.AddTarget(kubeSystem, editRole, adminRole)
	h.Put(firstKubeconfig())
	return h
}

func logsInThere(h *harness.Harness, token string) bool { return h.Target.LogsIn(token) }

// managing serves a self-renewing access, and then deletes its first kubeconfig.
func managing(t *testing.T) (*harness.Harness, *harness.Target) {
	h := withTarget(t, remoteCI("", true))
	require.Regexp(t, "^Ready", ready(h.Settle(), "ci"))
	h.Delete(firstKubeconfig())
	return h.Settle(), h.Target
}

func output(h *harness.Harness) string { return token(h.Secret("ci", "deploy")) }

// renewer is the token of Latchkey's own credential in the target, or empty.
func renewer(h *harness.Harness) string {
	for _, stored := range h.Secrets(corev1.SecretTypeOpaque) {
		if found, _ := kubeconfig.Token(stored.Data["value"]); strings.HasPrefix(stored.Name, "latchkey-renewer-") {
			return found.Reveal()
		}
	}
	return ""
}

func TestTheRenewerKeepsItselfAndTheOutputsAliveForAMonth(t *testing.T) {
	h, target := managing(t)
	renewers := []string{renewer(h)}
	for range 30 * 4 {
		require.True(t, target.LogsIn(output(h.After(6*time.Hour))))
		renewers = append(renewers, renewer(h.Settle()))
	}
	require.Len(t, slices.Compact(renewers), 9, "one for each half of a week")
	require.False(t, target.LogsIn(renewers[0]))
}

func TestAnOutageLongerThanTheRenewerNeedsTheKubeconfigAgain(t *testing.T) {
	h, target := managing(t)
	require.Contains(t, ready(h.After(7*duration.Day).Settle(), "ci"), "put a working kubeconfig in Secret fleet/admin again")

	h.Put(firstKubeconfig())
	require.True(t, target.LogsIn(output(h.Settle())))
	require.True(t, target.LogsIn(renewer(h)))
}

func TestDisablingSparesTheRenewer(t *testing.T) {
	h, target := managing(t)
	require.False(t, target.LogsIn(output(h.Settings("clusterAccess: {enabled: false}").Settle())))
	require.True(t, target.LogsIn(renewer(h.After(4*duration.Day).Settle().After(4*duration.Day))))
	require.True(t, target.LogsIn(output(h.Settings("").Settle())))
}

func TestTurningSelfRenewOffWaitsForAKubeconfig(t *testing.T) {
	h, target := managing(t)
	first := renewer(h)
	h.Apply(remoteCI("", false))
	require.True(t, target.LogsIn(renewer(h.Settle())))

	h.Put(firstKubeconfig())
	require.Empty(t, renewer(h.Settle()))
	require.False(t, target.LogsIn(first))
	require.True(t, target.LogsIn(output(h)))
	var roles rbacv1.RoleList
	target.List(&roles)
	require.Empty(t, roles.Items)
}

func TestARevocationInATargetIsTriedOnEveryTickUntilItIsWhole(t *testing.T) {
	for _, obstacle := range []string{"delete Secret", "delete ServiceAccount"} {
		t.Run(obstacle, func(t *testing.T) {
			h, target := managing(t)
			held := []string{output(h), renewer(h)}
			target.Refuse = forbid(obstacle)
			h.Apply(remoteCI("latchkey.dev/revoke: '1'", true))
			for range 20 {
				h.After(rotation.Tick).Settle()
			}

			target.Refuse = nil
			h.After(rotation.Tick).Settle()
			require.False(t, slices.ContainsFunc(held, target.LogsIn))
			require.Regexp(t, "^Ready", ready(h, "ci"))
			require.True(t, target.LogsIn(output(h)))
		})
	}
}

func TestADeletionWaitsForADeadTargetUntilEveryTokenHasExpired(t *testing.T) {
	h, target := managing(t)
	target.Down = true
	h.Remove(remoteCI("", true))
	require.Contains(t, ready(h.Settle().After(7*duration.Day-time.Second).Settle(), "ci"), "The deletion waits for the target")

	require.Nil(t, harness.Find[v1alpha1.ClusterAccess](h.After(rotation.Tick).Settle(), "", "ci"))
	require.Regexp(t, "TargetAbandoned: left in the target: .*RoleBinding apps/", h.Warnings("ci"))
	require.Empty(t, h.Secrets(record.Type))
	require.Empty(t, h.Secrets(corev1.SecretTypeOpaque))
}

func TestEndedAccessThatWasNeverSetUpAgainIsDeletedAtOnce(t *testing.T) {
	h, target := managing(t)
	held := []string{output(h), renewer(h)}
	h.Apply(endedCI)
	require.Regexp(t, "^Ended", ready(h.Settle(), "ci"))
	require.False(t, slices.ContainsFunc(held, target.LogsIn))
	require.Empty(t, h.After(time.Hour).Run().Writes)

	h.Apply(remoteCI("", true))
	require.Regexp(t, "^KubeconfigNeeded", ready(h.Settle(), "ci"))
	h.Remove(endedCI)
	require.Nil(t, harness.Find[v1alpha1.ClusterAccess](h.Settle(), "", "ci"))
	require.NotContains(t, h.Warnings("ci"), "TargetAbandoned")
}

func TestARenewerThatIsNotBeingRenewedIsNotSelfRenewing(t *testing.T) {
	h, _ := managing(t)
	h.Apply(strings.Replace(remoteCI("", true), "selfRenew: true", "selfRenew: true, renewerTTL: 1m", 1))
	require.Equal(t, "InvalidLifetime", conditionOf(h.Settle(), "SelfRenewing").Reason)
}

func TestARevocationDoesNotWaitForAKubeconfig(t *testing.T) {
	h, target := managing(t)
	first := output(h)
	h.Put(firstKubeconfig())
	h.Apply(widened(remoteCI("latchkey.dev/revoke: '1'", true)))
	require.True(t, target.LogsIn(output(h.Run())))
	require.False(t, target.LogsIn(first))
	require.NotContains(t, boundRoles(target), "cluster-admin")
	require.Contains(t, boundRoles(h.Settle().Target), "cluster-admin")
}

// The fake keeps the accounts of a namespace that a test deletes, as a real cache of logins does for some seconds.
func TestTheRenewerDoesNotVouchForANamespaceThatWasMadeAgain(t *testing.T) {
	h, target := managing(t)
	ledger, _ := record.DecodeLedger(ledgerOf(h))
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: ledger.Remote.Namespace}}
	target.Delete(namespace)
	target.Put(namespace)
	h.Put(firstKubeconfig())
	require.Contains(t, ready(h.Settle(), "ci"), "nothing shows that Latchkey made it")
	require.NotContains(t, boundRoles(target), "apps/edit")
}
