package hooks

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/capability/access/namespaced"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/engine/rotation"
	"github.com/latchkey-dev/latchkey/testing/harness"
)

const (
	accessPolicy = "access.latchkey.dev"
	deployer     = "{apiVersion: v1, kind: ServiceAccount, metadata: {name: deployer, namespace: apps}}"
	asDeployer   = "serviceAccountName: deployer"
	ownToken     = "outputs: [{name: deploy, format: Token, server: External}]"
)

func ownAccessYAML(annotations string, spec ...string) string {
	return fmt.Sprintf("{apiVersion: latchkey.dev/v1alpha1, kind: Access, metadata: {name: deploy, namespace: apps, annotations: {%s}}, spec: {%s}}",
		annotations, strings.Join(spec, ", "))
}

func deploy(annotations string) string { return ownAccessYAML(annotations, asDeployer, ownToken) }

func team(t *testing.T, state ...string) *harness.Harness {
	return harness.New(t, NamespacedAccess, append(state, rootCA(testCA()), endpoints, deployer, inForce(accessPolicy))...)
}

func ownReady(h *harness.Harness) string {
	condition := meta.FindStatusCondition(harness.Find[v1alpha1.Access](h, "apps", "deploy").Status.Conditions, "Ready")
	return condition.Reason + ": " + condition.Message
}

func TestAnAccessIsItsAccountInItsNamespace(t *testing.T) {
	h := team(t, ownAccessYAML("", asDeployer, "outputs: [{name: deploy, format: Token, server: External}, "+
		"{name: file, format: Kubeconfig, server: External}, {name: argo, format: ArgoCD, server: External}]")).Settle()
	require.Regexp(t, "^Ready", ownReady(h))
	require.Equal(t, "apps/deployer", accountOf(t, h.Secret("apps", "deploy")))
	require.Equal(t, "system:serviceaccount:apps:deployer", harness.Find[v1alpha1.Access](h, "apps", "deploy").Status.Account)
	config, err := clientcmd.Load(h.Secret("apps", "file").Data["kubeconfig"])
	require.NoError(t, err)
	require.Equal(t, "apps", config.Contexts["deploy"].Namespace)
	require.Equal(t, "apps", string(h.Secret("apps", "argo").Data["namespaces"]))
	require.Empty(t, boundRoles(h))
}

func TestAnAccessNeverTouchesItsAccount(t *testing.T) {
	h := team(t, deploy(""))
	h.Apply("{apiVersion: v1, kind: ServiceAccount, metadata: {name: deployer, namespace: apps, annotations: {latchkey.dev/source: Access/apps/deploy}}}")
	before := harness.Find[corev1.ServiceAccount](h.Settle(), "apps", "deployer")
	h.Apply(deploy("latchkey.dev/revoke: '1'"))
	h.Settle().Remove(deploy(""))
	require.Equal(t, before, harness.Find[corev1.ServiceAccount](h.Settle(), "apps", "deployer"))
	require.Empty(t, h.Secrets(record.Type))
}

func TestAnAccessFollowsItsAccount(t *testing.T) {
	h := team(t, deploy(""), "{apiVersion: v1, kind: ServiceAccount, metadata: {name: other, namespace: apps}}").Settle()
	h.Remove(deployer)
	require.Regexp(t, `^AccountNotFound: ServiceAccount "deployer" not found in "apps": create it`, ownReady(h.Settle()))

	h.Apply(deployer)
	second := token(h.Settle().Secret("apps", "deploy"))
	require.True(t, h.LogsIn(second))

	h.Apply(ownAccessYAML("", "serviceAccountName: other", ownToken))
	require.Equal(t, "apps/other", accountOf(t, h.Settle().Secret("apps", "deploy")))
	require.False(t, h.LogsIn(second))
}

func TestAnAccessStaysAdmittedWhenItsPolicyIsMadeAgainAndNoRecordAdmitsOne(t *testing.T) {
	h := team(t, deploy("")).Settle()
	h.Apply(enforcedSince(accessPolicy, "2030-01-01T12:01:00Z"))
	require.Equal(t, "Due", why(h.After(7*time.Hour).Settle().Secret("apps", "deploy")))

	// The tenant moves the ledger, which has the admitted spec, to where they can write.
	moved := ledgerOf(h)
	h.Delete(moved)
	moved.Namespace, moved.UID = "apps", ""
	h.Put(moved)
	require.Regexp(t, "^NotAdmitted", ownReady(h.Settle()))
}

func TestAForgedRecordOfAnAccessReachesNoOtherSecret(t *testing.T) {
	source := record.Source{APIVersion: "latchkey.dev/v1alpha1", Kind: "Access", Namespace: "apps", Name: "deploy"}
	h := team(t, "{apiVersion: v1, kind: Secret, type: Opaque, metadata: {name: deploy, namespace: apps}}",
		"{apiVersion: v1, kind: Secret, metadata: {name: theirs, namespace: other, annotations: {latchkey.dev/source: Access/apps/deploy}}}")
	here, elsewhere := h.Secret("apps", "deploy"), h.Secret("other", "theirs")
	for _, victim := range []*corev1.Secret{here, elsewhere} {
		forge(t, h, record.Record{
			ID: namespaced.Capability.ID(source, record.PlaceOf(victim)), State: rotation.State{Live: true}, Published: record.Published{UID: victim.UID},
		}, record.Type)
	}
	h.Apply(deploy(""))
	require.Regexp(t, "^SecretConflict", ownReady(h.Settle()))
	require.Equal(t, here, h.Secret("apps", "deploy"))
	require.Equal(t, elsewhere, h.Secret("other", "theirs"))
}

func TestEachOutputAndLoginCountsTowardsANamespacesLimit(t *testing.T) {
	older := strings.Replace(ownAccessYAML("", asDeployer, "outputs: [{name: a}, {name: b}]", logins("{issuer: github, claims: {sub: a}}")), "name: deploy,", "name: older,", 1)
	h := team(t, older).Settings("maxPerNamespace: 3")
	h.After(time.Second).Apply(deploy(""))
	require.Equal(t, `LimitExceeded: this Access and older ones in namespace "apps" ask for over 3 credentials: delete some, or raise maxPerNamespace`, ownReady(h.Settle()))
	require.NotNil(t, h.Secret("apps", "b"))
	require.Nil(t, h.Secret("apps", "deploy"))

	require.True(t, h.Settings("maxPerNamespace: 4").Settle().LogsIn(token(h.Secret("apps", "deploy"))))
}

// A record beside its Secret is believed only up to a size.
func TestTheLargestOutputOfAnAccessFitsItsRecord(t *testing.T) {
	for extra, served := range map[string]bool{"": true, "x": false} {
		var labels, annotations []string
		for i := range 32 {
			labels, annotations = append(labels, fmt.Sprintf("l%023d: a", i)), append(annotations, fmt.Sprintf("a%023d: a", i))
		}
		labels[0] = extra + labels[0]
		long, trigger := strings.Repeat("n", 253), strings.Repeat("<", 64)
		output := fmt.Sprintf("outputs: [{name: %s, format: Token, server: External, labels: {%s}, annotations: {%s}}]",
			long, strings.Join(labels, ", "), strings.Join(annotations, ", "))
		source := func(rotate string) string {
			text := ownAccessYAML(fmt.Sprintf("latchkey.dev/revoke: '%s', latchkey.dev/rotate: '%s'", trigger, rotate), asDeployer, output)
			return strings.Replace(text, "name: deploy,", "name: "+long+",", 1)
		}
		h := team(t, source(trigger)).Settle()
		require.Equal(t, served, h.Secret("apps", long) != nil)
		require.Equal(t, !served, strings.Contains(h.Warnings(long), "over 1536 characters"))

		// A failure adds its message twice.
		h.Refuse = func(write string) error {
			if strings.HasPrefix(write, "token") {
				return fmt.Errorf("%s", strings.Repeat("x", 4<<10))
			}
			return nil
		}
		h.Apply(source("again"))
		require.True(t, !served || h.Run().Run().LogsIn(token(h.Secret("apps", long))))
	}
}
