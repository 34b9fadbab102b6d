package hooks

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/testing/harness"
)

func ledgerOf(h *harness.Harness) *corev1.Secret {
	for _, stored := range h.Secrets(record.Type) {
		if _, isLedger := record.DecodeLedger(&stored); isLedger {
			return &stored
		}
	}
	return nil
}

func boundRoles(h interface{ List(client.ObjectList) }) (roles []string) {
	var local rbacv1.RoleBindingList
	var wide rbacv1.ClusterRoleBindingList
	h.List(&local)
	h.List(&wide)
	for _, binding := range local.Items {
		roles = append(roles, binding.Namespace+"/"+binding.RoleRef.Name)
	}
	for _, binding := range wide.Items {
		roles = append(roles, binding.RoleRef.Name)
	}
	return roles
}

const adminRole = "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: cluster-admin}}"

var wideCI = widened(ci(""))

var ledgerLosses = map[string]func(h *harness.Harness, earlier *corev1.Secret){
	"deleted": func(h *harness.Harness, _ *corev1.Secret) { h.Delete(ledgerOf(h)) },
	"damaged": func(h *harness.Harness, earlier *corev1.Secret) {
		earlier.Annotations[record.AnnotationState] = "{"
		h.Put(earlier)
	},
	"put back to an earlier day": func(h *harness.Harness, earlier *corev1.Secret) { h.Put(earlier) },
}

func TestAnAccountHasOnlyItsSpecsBindingsWhateverBecameOfItsLedger(t *testing.T) {
	for name, lose := range ledgerLosses {
		for _, start := range []func(*testing.T, ...string) *harness.Harness{accesses, deckhouseAccesses} {
			h := start(t, adminRole, ci("")).Settle()
			earlier := ledgerOf(h)
			h.Apply(wideCI)
			require.Contains(t, boundRoles(h.Settle()), "cluster-admin")

			lose(h, earlier)
			h.Apply(ci(""))
			require.Equal(t, []string{"apps/edit"}, boundRoles(h.Settle()), name)
			require.True(t, h.LogsIn(token(h.Secret("ci", "deploy"))), name)
		}
	}
}

func TestWithNoLedgerSuspendingOrDeletingStillRemovesEveryBinding(t *testing.T) {
	for _, s := range withAccounts {
		for _, end := range []func(*harness.Harness){
			func(h *harness.Harness) { h.Apply(s.source("latchkey.dev/suspend: 'true'")) },
			func(h *harness.Harness) { h.Remove(s.source("")) },
		} {
			h, _ := s.served(t)
			h.Delete(ledgerOf(h))
			end(h)
			require.Empty(t, boundRoles(h.Settle()), s.name)
		}
	}
}

func TestTheLongestNameHidesNoBindingOfALostLedger(t *testing.T) {
	source := strings.Replace(edge(""), "name: edge", "name: "+strings.Repeat("x", 253), 1)
	h := fleet(t, source).Settle()
	require.NotEmpty(t, boundRoles(h))
	h.Delete(ledgerOf(h))
	h.Remove(source)
	require.Empty(t, boundRoles(h.Settle()))
}

func TestAnAccessIsNotReadyWhileABindingThatNoLedgerListsCannotBeRemoved(t *testing.T) {
	h := accesses(t, adminRole, wideCI).Settle()
	h.Delete(ledgerOf(h))
	h.Apply(ci(""))
	h.Refuse = forbid("delete ClusterRoleBinding")
	require.Equal(t, "GrantFailed", harness.Find[v1alpha1.ClusterAccess](h.Settle(), "", "ci").Status.Conditions[0].Reason)
}

func TestACopyOfABindingIsLeftAlone(t *testing.T) {
	h := accesses(t, ci("")).Settle()
	var bindings rbacv1.RoleBindingList
	h.List(&bindings)
	copied := bindings.Items[0]
	copied.Namespace, copied.UID = "child", ""
	h.Put(&copied)
	require.Empty(t, h.Run().Writes)
}

// export takes objects out of the cluster, in the form in which a restore brings them back.
func export[T any, P interface {
	*T
	client.Object
}](h *harness.Harness, objects ...T) (backup []client.Object) {
	for i := range objects {
		object := P(&objects[i])
		finalizers := object.GetFinalizers()
		object.SetFinalizers([]string{})
		h.Put(object)
		h.Delete(object)
		object.SetUID("")
		object.SetFinalizers(finalizers)
		object.SetOwnerReferences(nil)
		backup = append(backup, object)
	}
	return backup
}

func exportSecrets(h *harness.Harness) []client.Object {
	var secrets corev1.SecretList
	h.List(&secrets)
	return export(h, secrets.Items...)
}

// restore brings objects back one at a time while the hook runs, and skips those that exist by then.
func restore(h *harness.Harness, backup []client.Object) {
	for _, object := range backup {
		h.After(time.Second).PutIfAbsent(object)
		h.Settle()
	}
}

func shuffled(seed uint64, backup []client.Object) []client.Object {
	rand.New(rand.NewPCG(seed, 0)).Shuffle(len(backup), func(i, j int) { backup[i], backup[j] = backup[j], backup[i] })
	return backup
}

func TestARestoreInAnyOrderKeepsTheRegistration(t *testing.T) {
	for seed := range uint64(40) {
		h := harness.New(t, Registrations)
		before := enter(h, "regCode", "one")
		h.Settle().Refuse = func(write string) error {
			require.NotEqual(t, "delete Registration/"+before[0].Name, write, seed)
			return nil
		}
		restore(h, shuffled(seed, append(exportSecrets(h), export(h, before[0])...)))

		var after v1alpha1.RegistrationList
		h.After(record.RestoreGrace).Settle().List(&after)
		require.Len(t, after.Items, 1, seed)
		require.Equal(t, before[0].Spec, after.Items[0].Spec, seed)
	}
}

func TestARegistrationWhoseEntrypointNeverArrivesGoesAfterTheGrace(t *testing.T) {
	h := harness.New(t, Registrations)
	before := enter(h, "regCode", "one")[0]
	h.Delete(h.Secret("latchkey", "vendor"))
	restore(h, append(exportSecrets(h), export(h, before)...))
	require.NotNil(t, harness.Find[v1alpha1.Registration](h.After(record.RestoreGrace-time.Second).Settle(), "", before.Name))
	require.Nil(t, harness.Find[v1alpha1.Registration](h.After(time.Second).Settle(), "", before.Name))
}

func TestALostSaltKeepsTheRegistration(t *testing.T) {
	h := harness.New(t, Registrations)
	before := enter(h, "regCode", "one")[0]
	h.After(time.Hour).Delete(&h.Secrets("latchkey.dev/registration-salt")[0])
	after := enter(h, "regCode", "one")
	require.Len(t, after, 1)
	require.Equal(t, before.UID, after[0].UID)
}

func TestARestoredSecretLosesItsTokensAndWaitsForItsSource(t *testing.T) {
	forEachSubject(t, func(t *testing.T, s subject) {
		for _, arrives := range []bool{true, false} {
			h, first := s.served(t)
			if h.Target == nil {
				h.Remove(s.source(""))
			} else {
				export(h, *harness.Find[v1alpha1.ClusterAccess](h, "", s.name))
			}
			for _, object := range exportSecrets(h) {
				h.Put(object)
			}
			restored := s.published(h)
			require.Equal(t, restored, s.published(h.Settle().After(record.RestoreGrace-time.Second).Settle()))
			require.False(t, s.works(h, token(first)))
			if !arrives {
				require.Nil(t, s.published(h.After(time.Second).Settle()))
				continue
			}
			h.Apply(s.source(""))
			require.Equal(t, restored.UID, s.published(h.Settle()).UID)
			require.True(t, s.works(h, token(s.published(h))))
		}
	})
}

func TestARestoreInAnyOrderKeepsTheWayIntoATarget(t *testing.T) {
	for seed := range uint64(30) {
		h, target := managing(t)
		source := harness.Find[v1alpha1.ClusterAccess](h, "", "ci")
		restore(h, shuffled(seed, append(exportSecrets(h), export(h, *source)...)))
		for range 3 {
			h.After(time.Minute).Settle()
		}
		require.True(t, target.LogsIn(output(h)), seed)
	}
}

func TestADamagedLedgerGoesWithItsSource(t *testing.T) {
	for _, s := range slices.Concat(withAccounts, remoteSubjects) {
		h, first := s.served(t)
		ledgerLosses["damaged"](h, ledgerOf(h.Settle()))
		h.Remove(s.source(""))
		require.Empty(t, h.Settle().Secrets(record.Type), s.name)
		require.False(t, s.works(h, token(first)), s.name)
	}
}
