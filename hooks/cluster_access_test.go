package hooks

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/engine/rotation"
	"github.com/latchkey-dev/latchkey/testing/harness"
)

const (
	editApps    = "grants: [{clusterRole: edit, namespace: apps}]"
	deployToken = "outputs: [{namespace: ci, name: deploy, format: Token, server: External}]"
	editRole    = "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: edit}}"
)

func accessYAML(name, annotations string, spec ...string) string {
	return fmt.Sprintf("{apiVersion: latchkey.dev/v1alpha1, kind: ClusterAccess, metadata: {name: %s, annotations: {%s}}, spec: {%s}}",
		name, annotations, strings.Join(spec, ", "))
}

func ci(annotations string) string { return accessYAML("ci", annotations, editApps, deployToken) }

func accesses(t *testing.T, state ...string) *harness.Harness {
	return harness.New(t, ClusterAccess, append(state, rootCA(testCA()), endpoints, editRole, inForce("clusteraccess.latchkey.dev"))...)
}

// ready gives the reason and the message of Ready.
func ready(h *harness.Harness, name string) string {
	condition := meta.FindStatusCondition(harness.Find[v1alpha1.ClusterAccess](h, "", name).Status.Conditions, "Ready")
	return condition.Reason + ": " + condition.Message
}

func TestStatusIsWrittenOnce(t *testing.T) {
	h := accesses(t, ci("")).Run()
	status := harness.Find[v1alpha1.ClusterAccess](h, "", "ci").Status
	require.Regexp(t, "^Ready", ready(h, "ci"))
	require.Regexp(t, "^system:serviceaccount:latchkey:access-ci-", status.Account)
	require.Equal(t, harness.Start.Add(12*time.Hour), status.Outputs[0].ExpiresAt.UTC())
	require.EqualValues(t, 1, status.ObservedGeneration)

	require.Empty(t, h.After(time.Hour).Run().Operations)
	require.Empty(t, h.Writes)
}

func TestTheAddressAndTheCAOfAnOutput(t *testing.T) {
	external := newCA()
	for _, tc := range []struct{ server, settings, wantServer, wantCA string }{
		{"External", "", "https://192.0.2.1:6443", testCA()},
		{"External", "cluster: {systemTrust: true}", "https://192.0.2.1:6443", ""},
		{"https://other.example.com/", fmt.Sprintf("cluster: {caBundle: %q}", external), "https://other.example.com", external},
		{"InCluster", fmt.Sprintf("cluster: {systemTrust: true, caBundle: %q}", external), "https://kubernetes.default.svc", testCA()},
	} {
		output := fmt.Sprintf("outputs: [{namespace: ci, name: deploy, format: Kubeconfig, key: value, server: %q}]", tc.server)
		h := accesses(t, accessYAML("ci", "", editApps, output)).Settings(tc.settings).Run()
		config, err := clientcmd.Load(h.Secret("ci", "deploy").Data["value"])
		require.NoError(t, err)
		require.Equal(t, tc.wantServer, config.Clusters["ci"].Server)
		require.Equal(t, tc.wantCA, string(config.Clusters["ci"].CertificateAuthorityData))
		require.Equal(t, "apps", config.Contexts[config.CurrentContext].Namespace)
	}
}

func TestAnOutputCannotPassForSomethingElseAndHoldsUpNoOther(t *testing.T) {
	for _, disguise := range []string{
		"name: x, labels: {latchkey.dev/registration-entrypoint: 'true'}",
		"name: x, labels: {latchkey.dev/record: workload}",
		"name: x, labels: {node-manager.deckhouse.io/node-group: worker}",
		"name: x, labels: {heritage: deckhouse}",
		"name: x, labels: {'not a label': x}",
		"name: x, annotations: {latchkey.dev/source: NodeGroup/worker}",
		"name: x, annotations: {kubernetes.io/service-account.name: default}",
		"name: latchkey-record-x",
		"name: bootstrap-token-abcdef",
		"name: join-worker",
	} {
		outputs := "outputs: [{namespace: latchkey, server: External, " + disguise + "}, {namespace: ci, name: deploy, server: External}]"
		h := accesses(t, accessYAML("ci", "", editApps, outputs)).Run()
		require.Regexp(t, `^InvalidSpec: spec.outputs\[0\]`, ready(h, "ci"), disguise)
		require.Len(t, h.Secrets("Opaque"), 1, disguise)
	}
}

func TestALabelThatLeavesTheSpecLeavesTheSecret(t *testing.T) {
	h := accesses(t, accessYAML("ci", "", editApps, "outputs: [{namespace: ci, name: deploy, format: ArgoCD, server: External, labels: {env: prod}}]")).Run()
	first := h.Secret("ci", "deploy")
	require.Subset(t, first.Labels, map[string]string{"env": "prod", "argocd.argoproj.io/secret-type": "cluster"})
	h.Apply(ci(""))
	require.Equal(t, map[string]string{"app.kubernetes.io/managed-by": "latchkey", "latchkey.dev/credential": "access"}, h.Run().Secret("ci", "deploy").Labels)
	require.Equal(t, first.UID, h.Secret("ci", "deploy").UID)
}

func TestTheFirstTokenWaitsForItsRole(t *testing.T) {
	h := accesses(t, ci(""))
	h.Remove(editRole)
	require.Equal(t, "RoleNotFound: ClusterRole edit not found: create it, or correct spec.grants", ready(h.Run(), "ci"))
	require.Nil(t, h.Secret("ci", "deploy"))
	h.Apply(editRole)
	require.Regexp(t, "^Ready", ready(h.Run(), "ci"))
}

func TestReadyStaysTrueWhileAValidTokenFailsToRenew(t *testing.T) {
	h := accesses(t, ci("")).Run()
	h.Refuse = forbid("update Secret/ci/deploy")
	require.Regexp(t, "^Ready", ready(h.After(12*time.Hour-time.Second).Run(), "ci"))
	require.Equal(t, "IssueFailed", harness.Find[v1alpha1.ClusterAccess](h, "", "ci").Status.Outputs[0].Reason)
	require.Regexp(t, "^IssueFailed", ready(h.After(time.Second).Run(), "ci"))
}

func TestAccessEndsAtExpiresAt(t *testing.T) {
	h := accesses(t, accessYAML("ci", "", editApps, deployToken, "expiresAt: '2030-01-01T14:05:00+02:00'")).Run()
	published := h.Secret("ci", "deploy")
	require.Empty(t, h.After(5*time.Minute-time.Second).Run().Writes)
	require.Equal(t, "Ended: access ended at 2030-01-01T12:05:00Z", ready(h.After(time.Second).Run(), "ci"))
	require.False(t, h.LogsIn(token(published)))
	require.Equal(t, published, h.Secret("ci", "deploy"))
}

func TestTheFirstKeepsAContestedSecret(t *testing.T) {
	h := accesses(t, ci(""))
	h.After(time.Second).Apply(accessYAML("another", "", editApps, deployToken))
	require.Regexp(t, "^Ready", ready(h.Run().Run(), "ci"))
	require.Contains(t, ready(h, "another"), "belongs to ClusterAccess/ci")
	require.Empty(t, h.Run().Writes)

	h.Remove(ci(""))
	require.Regexp(t, "^Ready", ready(h.Run().Run(), "another"))
}

func TestAnObjectFromBeforeThePolicyGetsNothingUntilAdmitted(t *testing.T) {
	h := accesses(t, ci("latchkey.dev/admitted: guess"))
	h.Apply(enforcedSince("clusteraccess.latchkey.dev", "2030-01-01T12:00:00Z"))
	require.Contains(t, ready(h.Run(), "ci"), "latchkey.dev/admitted=policy")
	require.NotContains(t, strings.Join(h.Writes, " "), "Binding")
	require.Nil(t, h.Secret("ci", "deploy"))

	h.Apply(ci("latchkey.dev/admitted: policy"))
	require.Regexp(t, "^Ready", ready(h.Run(), "ci"))
}

func TestWithoutThePolicyAnAdmittedSpecIsServedAndAWiderOneIsNot(t *testing.T) {
	h := accesses(t, ci("")).Run()
	h.Remove("{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: clusteraccess.latchkey.dev}}")
	require.Equal(t, "Due", why(h.After(6*time.Hour).Run().Secret("ci", "deploy")))

	h.Apply(accessYAML("ci", "", "grants: [{clusterRole: edit}]", deployToken))
	require.Regexp(t, "^Pending", ready(h.Run(), "ci"))
	require.NotContains(t, strings.Join(h.Writes, " "), "ClusterRoleBinding")
}

func TestAnAccountThatCouldNotBeReplacedIsOnceItCan(t *testing.T) {
	h := accesses(t, ci("")).Run()
	h.Refuse = forbid("delete ServiceAccount")
	h.Apply(ci("latchkey.dev/revoke: '1'"))
	require.Regexp(t, "^GrantFailed", ready(h.Run(), "ci"))

	h.Refuse = nil
	h.Apply(ci(""))
	require.Contains(t, strings.Join(h.Run().Writes, " "), "delete ServiceAccount")
	require.Regexp(t, "^Ready", ready(h, "ci"))
}

func TestAGrantThatCouldNotBeWithdrawnIsTriedOnEveryTick(t *testing.T) {
	h := accesses(t, accessYAML("ci", "", "grants: [{clusterRole: edit}]", deployToken)).Run()
	h.Refuse = forbid("delete ClusterRoleBinding")
	h.Apply(ci(""))
	for range 20 {
		h.After(rotation.Tick).Run()
	}
	require.Empty(t, h.Run().Writes, "its own write does not make it try again")

	h.Refuse = nil
	require.Contains(t, strings.Join(h.After(rotation.Tick).Run().Writes, " "), "delete ClusterRoleBinding")
}

func TestAnArgoCDOutputAdvertisesOnlyWhatIsGranted(t *testing.T) {
	const apps, other = "{clusterRole: edit, namespace: apps}", "{clusterRole: edit, namespace: other}"
	for _, tc := range []struct{ name, grants, argoCD, refused, before, after string }{
		{"a binding that is refused", apps + "," + other, "", "create RoleBinding/other", "apps", "apps,other"},
		{"one for a namespace that is listed", apps + "," + other, "namespaces: [apps, other]", "create RoleBinding/other", "apps", "apps,other"},
		{"one for the whole cluster", apps + ", {clusterRole: edit}", "clusterResources: true", "create ClusterRoleBinding", "apps", "true"},
		{"the only one, since no namespaces would mean all", other, "", "create RoleBinding/other", "apps", "other"},
		{"a role that is missing", apps + ", {clusterRole: cluster-admin, namespace: other}", "", "nothing", "apps", "apps,other"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			source := func(grants, argoCD string) string {
				return accessYAML("ci", "", "grants: ["+grants+"]", "outputs: [{namespace: ci, name: argo, format: ArgoCD, server: External, argoCD: {"+argoCD+"}}]")
			}
			h := accesses(t, source(apps, "")).Settle()
			advertised := func() string {
				data := h.Secret("ci", "argo").Data
				return string(data["namespaces"]) + string(data["clusterResources"])
			}
			h.Refuse = forbid(tc.refused)
			h.Apply(source(tc.grants, tc.argoCD))
			h.Settle()
			require.Equal(t, tc.before, advertised())

			h.Refuse = nil
			h.Apply(adminRole)
			h.After(time.Minute).Settle()
			require.Equal(t, tc.after, advertised())
		})
	}
}
