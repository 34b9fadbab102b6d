package main

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/engine"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/latchkey-dev/latchkey/internal/capability/builtin"
	"github.com/latchkey-dev/latchkey/internal/kube/platform"
	settings "github.com/latchkey-dev/latchkey/internal/settings/schema"
)

// render returns each template's text, by its name.
func render(t *testing.T, namespace, given string) (map[string]string, error) {
	t.Helper()
	chart, err := loader.Load("../chart")
	require.NoError(t, err)
	values, err := chartutil.ReadValues([]byte(given))
	require.NoError(t, err)
	if values, err = chartutil.ToRenderValues(chart, values, chartutil.ReleaseOptions{Name: "any", Namespace: namespace}, nil); err != nil {
		return nil, err
	}
	return engine.Render(chart, values)
}

// first decodes the first object of a template.
func first[T any](t *testing.T, template, namespace, given string) (object T) {
	t.Helper()
	files, err := render(t, namespace, given)
	require.NoError(t, err)
	text, _, _ := strings.Cut(files["latchkey/templates/"+template], "\n---\n")
	require.NoError(t, yaml.UnmarshalStrict([]byte(text), &object), text)
	return object
}

func TestEachValueReachesThePodAsText(t *testing.T) {
	digest := "sha256:" + strings.Repeat("a", 64)
	deployment := first[appsv1.Deployment](t, "deployment.yaml", "123", `
image: {repository: "registry.invalid/a #b", tag: v1, digest: "`+digest+`", pullPolicy: Always}
imagePullSecrets: [{name: "no"}]
replicaCount: 3
resources: {limits: {memory: 2Gi}}
nodeSelector: {a: "true"}
tolerations: [{operator: Exists}]
affinity: {nodeAffinity: {}}
topologySpreadConstraints: [{topologyKey: zone, maxSkew: 1, whenUnsatisfiable: DoNotSchedule}]
priorityClassName: high
podLabels: {app.kubernetes.io/name: other, team: "1"}
podAnnotations: {note: "a\nb: {{ c }}"}`)

	pod := deployment.Spec.Template
	require.Equal(t, "123", deployment.Namespace)
	require.EqualValues(t, 3, *deployment.Spec.Replicas)
	require.Equal(t, map[string]string{"app.kubernetes.io/name": "latchkey", "team": "1"}, pod.Labels)
	require.Equal(t, "a\nb: {{ c }}", pod.Annotations["note"])
	require.Equal(t, "registry.invalid/a #b@"+digest, pod.Spec.Containers[0].Image)
	require.Equal(t, corev1.PullAlways, pod.Spec.Containers[0].ImagePullPolicy)
	require.Equal(t, "2Gi", pod.Spec.Containers[0].Resources.Limits.Memory().String())
	require.Equal(t, []string{"no", "true", "Exists", "zone", "high"}, []string{
		pod.Spec.ImagePullSecrets[0].Name, pod.Spec.NodeSelector["a"], string(pod.Spec.Tolerations[0].Operator),
		pod.Spec.TopologySpreadConstraints[0].TopologyKey, pod.Spec.PriorityClassName,
	})
	require.NotNil(t, pod.Spec.Affinity.NodeAffinity)
}

// At its own CPU request it takes half a minute on a fast machine, which is all that the liveness probe would allow.
func TestThePodHasMinutesToStart(t *testing.T) {
	probe := first[appsv1.Deployment](t, "deployment.yaml", "latchkey", "").Spec.Template.Spec.Containers[0].StartupProbe
	require.GreaterOrEqual(t, int(probe.PeriodSeconds*probe.FailureThreshold), 300)
}

func TestTheSchemaNamesAMistake(t *testing.T) {
	for given, named := range map[string]string{
		"replicas: 1":                                 "replicas",
		"image: {pullPolicy: always}":                 "pullPolicy",
		"settings: {nodeToken: {}}":                   "nodeToken",
		"settings: {nodeTokens: {tll: 1h}}":           "tll",
		"settings: {nodeTokens: {ttl: soon}}":         "settings.nodeTokens.ttl",
		"settings: {nodeTokens: {approval: Never}}":   "settings.nodeTokens.approval",
		"settings: {maxPerNamespace: 0}":              "settings.maxPerNamespace",
		"settings: {cluster: {externalURL: a.b:443}}": "settings.cluster.externalURL",
	} {
		_, err := render(t, "latchkey", given)
		require.ErrorContains(t, err, named, given)
	}
}

func TestSettingsArriveAsLatchkeyReadsThem(t *testing.T) {
	require.Empty(t, first[corev1.ConfigMap](t, "settings.yaml", "latchkey", "").Data)

	stored := first[corev1.ConfigMap](t, "settings.yaml", "latchkey", `
settings:
  maxPerNamespace: 1000000
  invitations:
  nodeTokens: {ttl: 1d 12h, approval: null, readers: {worker: [{kind: User, name: "a\n: #b"}]}}`)
	read := settings.CheckConfigMap(stored.Data, false, builtin.List.Rules(platform.Standalone("latchkey")))
	require.Nil(t, read.Mistake)
	require.Equal(t, 1000000, read.MaxPerNamespace)
	require.Equal(t, "a\n: #b", read.NodeTokens.Readers["worker"][0].Name)
}

func TestLatchkeyNeverRunsInDefault(t *testing.T) {
	files, err := render(t, "default", "")
	require.NoError(t, err)
	for name, text := range files {
		require.NotContains(t, text, "default", name)
	}
	require.Equal(t, "keep", first[corev1.Namespace](t, "namespace.yaml", "default", "").Annotations["helm.sh/resource-policy"])
	require.Empty(t, first[corev1.Namespace](t, "namespace.yaml", "security", "").Name)
}

func TestTheChartAndTheKustomizationNameOneImage(t *testing.T) {
	name, tag, _ := strings.Cut(first[appsv1.Deployment](t, "deployment.yaml", "latchkey", "").Spec.Template.Spec.Containers[0].Image, ":")
	kustomization, err := os.ReadFile("../kustomization.yaml")
	require.NoError(t, err)
	require.Contains(t, string(kustomization), "newName: "+name+"\n    newTag: "+tag+"\n")
}
