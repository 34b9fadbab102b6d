package hooks

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/latchkey-dev/latchkey/internal/capability/workload"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/engine/rotation"
)

func TestDisablingFailsUntilNothingIsLeft(t *testing.T) {
	forEachSubject(t, func(t *testing.T, s subject) {
		h, first := s.served(t)
		h.RefuseEverywhere(forbid("delete"))
		if err := h.Use(Disable).Try(); h.Target == nil {
			require.ErrorContains(t, err, "left to remove")
		} else {
			require.NoError(t, err, "no other cluster may hold up the host")
		}
		require.True(t, s.works(h, token(first)))

		h.RefuseEverywhere(nil)
		require.False(t, s.works(h.After(5*time.Second).Run(), token(first)))
		require.Empty(t, h.Run().Run().Writes)
	})
}

func TestDisablingWaitsForABindingAndGoesOnWithOtherCapabilities(t *testing.T) {
	h := nodes(t, worker(""), ci(""), editRole, inForce("clusteraccess.latchkey.dev")).Run().Use(ClusterAccess).Run()
	h.Refuse = forbid("delete RoleBinding")
	require.ErrorContains(t, h.Use(Disable).Try(), "such as RoleBinding apps/")
	require.False(t, h.LogsIn(token(joinWorker(h))))
}

func TestDisablingLeavesNoRequestPending(t *testing.T) {
	h := nodes(t, worker("")).Run().Use(Disable)
	h.Put(kubeletRequest(t, h, "a"))
	h.Refuse = forbid("decide")
	require.ErrorContains(t, h.Try(), "certificate request a")

	h.Refuse = nil
	require.Equal(t, "Denied TokenNotLive", verdict(h.Run(), "a"))
}

func TestDisablingRevokesWhatADamagedRecordCovers(t *testing.T) {
	forEachSubject(t, func(t *testing.T, s subject) {
		h, first := s.served(t)
		s.damage(h)
		require.False(t, s.works(h.Use(Disable).Run(), token(first)))
	})
}

func TestATargetThatIsDownDoesNotFailDisabling(t *testing.T) {
	h, target := managing(t)
	target.Down = true
	require.Contains(t, h.Use(Disable).Run().Warnings("ci"), "RevokeFailed")
}

// A hook that keeps failing here holds up all of the host's modules.
func TestAForgedRecordDoesNotFailDisabling(t *testing.T) {
	for name, tc := range map[string]struct {
		secret, namespace string
		secretType        corev1.SecretType
	}{
		"one of another type":        {"gone-token", "apps", corev1.SecretTypeOpaque},
		"one in another namespace":   {"gone-token", "other", record.Type},
		"one for an unreadable name": {"a/b", "apps", record.Type},
		"one that could be genuine":  {"gone-token", "apps", record.Type},
	} {
		t.Run(name, func(t *testing.T) {
			rec := record.Record{State: rotation.State{Live: true}, ID: record.ID{
				Capability: workload.Name,
				Source:     record.Source{Kind: "WorkloadGroup", Namespace: "apps", Name: "gone"},
				Secret:     record.Place{Namespace: "apps", Name: tc.secret},
			}}
			forged := &corev1.Secret{}
			require.NoError(t, rec.Encode(forged))
			forged.Namespace, forged.Type = tc.namespace, tc.secretType
			h := mesh(t).Use(Disable)
			h.Put(forged)
			require.NoError(t, h.Try())
			require.Equal(t, name == "one that could be genuine", h.Secret(forged.Namespace, forged.Name) == nil)
		})
	}
}
