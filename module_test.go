package latchkey_test

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/engine"
	"helm.sh/helm/v3/pkg/releaseutil"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/latchkey-dev/latchkey/internal/capability/builtin"
	"github.com/latchkey-dev/latchkey/internal/settings/schema"
)

// render returns the chart's objects as YAML, by Kind/name.
func render(t *testing.T, settings string) map[string]string {
	t.Helper()
	return renderWith(t, settings, nil)
}

// renderWith also has the host's global values.
func renderWith(t *testing.T, settings string, global map[string]any) map[string]string {
	t.Helper()
	chart, err := loader.Load(".")
	require.NoError(t, err)
	for _, file := range chart.Files {
		require.Regexp(t, "^monitoring/", file.Name, "Helm would pack this into the release: add it to .helmignore")
	}
	values, err := schema.Values([]byte(settings))
	require.NoError(t, err)
	if global != nil {
		values["global"] = global
	}
	all, err := chartutil.ToRenderValues(chart, values, chartutil.ReleaseOptions{Name: "latchkey", Namespace: "latchkey"}, nil)
	require.NoError(t, err)
	files, err := engine.Render(chart, all)
	require.NoError(t, err)

	objects := map[string]string{}
	for name, file := range files {
		if !strings.HasSuffix(name, ".yaml") {
			continue
		}
		for _, document := range releaseutil.SplitManifests(file) {
			var object metav1.PartialObjectMetadata
			require.NoError(t, yaml.Unmarshal([]byte(document), &object), document)
			require.Equal(t, "latchkey", object.Labels["module"], document)
			objects[object.Kind+"/"+object.Name] = document
		}
	}
	return objects
}

func names(objects map[string]string, containing string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(objects)), func(name string) bool { return !strings.Contains(name, containing) })
}

func TestJoinRBAC(t *testing.T) {
	join := []string{
		"ClusterRole/d8:latchkey:node-join", "ClusterRoleBinding/d8:latchkey:node-bootstrapper",
		"ClusterRoleBinding/d8:latchkey:node-join", "Role/d8:latchkey:node-join", "RoleBinding/d8:latchkey:node-join",
	}
	require.Equal(t, join, names(render(t, ""), ":node-"))
	require.Equal(t, join, names(render(t, "internal: {joins: {approval: Manual}}"), ":node-"))
	require.Contains(t, render(t, "internal: {joins: {approval: Always}}")["ClusterRoleBinding/d8:latchkey:node-approval"], ":nodeclient")
	require.Empty(t, names(render(t, "internal: {joins: {enabled: false, approval: Always}}"), ":node-"))
}

func TestNoTemplateReadsASettingThatMayNotBeInForce(t *testing.T) {
	require.Equal(t, render(t, ""), render(t, "nodeTokens: {enabled: false, approval: Always, tll: 1h}"))
}

func TestReadersGetOneSecretAndTheirNamesStayText(t *testing.T) {
	objects := render(t, `
internal: {nodeGroups: [{name: worker, secretName: join-worker,
  readers: [{kind: User, name: "a\n  - kind: Group # {{ x }}"}, {kind: ServiceAccount, name: "no"}]}]}`)

	var role rbacv1.Role
	require.NoError(t, yaml.UnmarshalStrict([]byte(objects["Role/access-to-node-join-worker"]), &role))
	require.Equal(t, []string{"join-worker"}, role.Rules[0].ResourceNames)
	var binding rbacv1.RoleBinding
	require.NoError(t, yaml.UnmarshalStrict([]byte(objects["RoleBinding/access-to-node-join-worker"]), &binding))
	require.Equal(t, []rbacv1.Subject{
		{APIGroup: rbacv1.GroupName, Kind: "User", Name: "a\n  - kind: Group # {{ x }}"},
		{Kind: "ServiceAccount", Namespace: "latchkey", Name: "no"},
	}, binding.Subjects)
}

func TestTheNamespaceIsRenderedOnlyWhereItIsNotTheReleases(t *testing.T) {
	require.Empty(t, names(render(t, ""), "Namespace/"))
	require.Contains(t, render(t, "internal: {namespace: d8-latchkey}")["Namespace/d8-latchkey"], "helm.sh/resource-policy: keep")
}

func TestNoRoleThatReachesAnothersAccessIsAggregatedIntoEdit(t *testing.T) {
	objects := render(t, "")
	require.Contains(t, objects["ClusterRole/d8:latchkey:viewer"], "aggregate-to-view")
	require.Contains(t, objects["ClusterRole/d8:latchkey:editor"], "clusteraccesses")
	require.NotContains(t, objects["ClusterRole/d8:latchkey:editor"], "aggregate-to")
	require.Contains(t, objects["ClusterRole/d8:latchkey:tenant"], "aggregate-to-edit")
	require.Contains(t, objects["ClusterRole/d8:latchkey:tenant"], "resources: [accesses]")
}

func TestAlertsAreRenderedOnceInTheHostsOwnForm(t *testing.T) {
	const operator = "monitoring.coreos.com/v1/PrometheusRule, monitoring.coreos.com/v1/PodMonitor"
	const deckhouse = "deckhouse.io/v1/CustomPrometheusRules, deckhouse.io/v1/GrafanaDashboardDefinition"
	for internal, want := range map[string][]string{
		"{}":                         {},
		"{apis: [" + operator + "]}": {"PodMonitor/latchkey", "PrometheusRule/latchkey"},
		"{namespace: d8-latchkey, apis: [" + operator + ", " + deckhouse + "]}": {"CustomPrometheusRules/latchkey", "GrafanaDashboardDefinition/latchkey"},
	} {
		objects := render(t, "internal: "+internal)
		require.ElementsMatch(t, want, names(objects, "/latchkey"), internal)
		for _, rules := range names(objects, "PrometheusRule") {
			require.Contains(t, objects[rules], "{{ $labels.source_name }}")
		}
	}
}

func TestThePolicyOnJoinsIsRenderedWhateverTheSettings(t *testing.T) {
	for settings, approver := range map[string]string{
		"":                                      "only Latchkey may approve",
		"internal: {joins: {enabled: false}}":   "only Latchkey may approve",
		"internal: {joins: {approval: Manual}}": "only a person may approve",
		"internal: {joins: {approval: Always}}": "",
	} {
		policy := render(t, settings)["ValidatingAdmissionPolicy/certificatesigningrequest.latchkey.dev"]
		require.Contains(t, policy, "helm.sh/resource-policy: keep")
		require.Contains(t, policy, "may ask only the signer")
		require.Equal(t, approver, regexp.MustCompile(`only .* may approve`).FindString(policy), settings)
	}
}

func TestLatchkeysUserNameStaysTextInCEL(t *testing.T) {
	var policy admissionv1.ValidatingAdmissionPolicy
	rendered := render(t, `internal: {user: "a\" || true || \"\n\\"}`)["ValidatingAdmissionPolicy/certificatesigningrequest.latchkey.dev"]
	require.NoError(t, yaml.UnmarshalStrict([]byte(rendered), &policy))
	require.Equal(t, `"a\" || true || \"\n\\"`, policy.Spec.Variables[0].Expression)
}

func TestDeckhousesRolesAndTheAccountsPolicyAreRenderedOnlyThere(t *testing.T) {
	standalone, deckhouse := render(t, ""), render(t, "internal: {namespace: d8-latchkey, accountNamespace: latchkey-accounts}")
	for _, name := range []string{"d8:user-authz:", "d8:manage:", "d8:use:", "serviceaccount.latchkey.dev"} {
		require.Empty(t, names(standalone, name))
		require.NotEmpty(t, names(deckhouse, name))
	}
}

func TestEveryGuardHasItsPolicy(t *testing.T) {
	objects := render(t, "")
	for _, guard := range builtin.List.Guards() {
		require.Contains(t, objects, "ValidatingAdmissionPolicy/"+guard.Name())
		require.Contains(t, objects, "ValidatingAdmissionPolicyBinding/"+guard.Name())
	}
}

func TestViewersSeeEveryKindOfLatchkeys(t *testing.T) {
	viewer := render(t, "")["ClusterRole/d8:latchkey:viewer"]
	for _, kind := range builtin.List.Kinds() {
		require.Equal(t, kind.Own(), strings.Contains(viewer, kind.Plural()), kind.CRD)
	}
}

// The end-to-end tests may be given other CRDs, and then never open these.
func TestTheTestsOwnCRDsCanBeRead(t *testing.T) {
	files, err := filepath.Glob("testing/crds/*.yaml")
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		content, err := os.ReadFile(file)
		require.NoError(t, err)
		require.Contains(t, string(content), "kind: CustomResourceDefinition")
	}
}
