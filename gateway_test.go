package latchkey_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"
)

const (
	withImage = "gateway: {enabled: true, pod: {image: latchkey:v1}}"
	// Deckhouse adds the registry to the values, as defaults of their schema.
	inDeckhouse = "registry: {base: registry.example/modules/, dockercfg: e30=}\ninternal: {namespace: d8-latchkey, "
)

var digests = map[string]any{"modulesImages": map[string]any{"digests": map[string]any{"latchkey": map[string]any{"gateway": "sha256:abc"}}}}

func decode[T any](t *testing.T, document string) (object T) {
	t.Helper()
	require.NotEmpty(t, document)
	require.NoError(t, yaml.UnmarshalStrict([]byte(document), &object))
	return object
}

func TestTheGatewayHasPodsOnlyIfItIsEnabledAndAnImageIsKnown(t *testing.T) {
	for name, row := range map[string]struct {
		settings string
		global   map[string]any
		want     bool
	}{
		"standalone":                    {"internal: {" + withImage + "}", nil, true},
		"standalone and off":            {"internal: {gateway: {pod: {image: latchkey:v1}}}", nil, false},
		"as a process":                  {"internal: {gateway: {enabled: true}}", nil, false},
		"from a registry in settings":   {"registry: {base: x}\ninternal: {gateway: {enabled: true}}", digests, false},
		"in Deckhouse":                  {inDeckhouse + "gateway: {enabled: true}}", digests, true},
		"in Deckhouse and off":          {inDeckhouse + "}", digests, false},
		"in Deckhouse with no digest":   {inDeckhouse + "gateway: {enabled: true}}", map[string]any{}, false},
		"in Deckhouse with no registry": {"internal: {namespace: d8-latchkey, gateway: {enabled: true}}", digests, false},
	} {
		objects := renderWith(t, row.settings, row.global)
		for _, kind := range []string{"Deployment", "Service", "PodDisruptionBudget"} {
			require.Equal(t, row.want, objects[kind+"/latchkey-gateway"] != "", "%s: %s", name, kind)
		}
		require.Equal(t, name == "in Deckhouse", objects["Secret/latchkey-registry"] != "", name)
	}
}

func TestTheGatewaysObjectsSelectItsPodsAlone(t *testing.T) {
	objects := render(t, "internal: {"+withImage+"}")
	deployment := decode[appsv1.Deployment](t, objects["Deployment/latchkey-gateway"])
	service := decode[corev1.Service](t, objects["Service/latchkey-gateway"])
	budget := decode[policyv1.PodDisruptionBudget](t, objects["PodDisruptionBudget/latchkey-gateway"])
	pod := deployment.Spec.Template
	for _, labels := range []map[string]string{
		pod.Labels, deployment.Spec.Selector.MatchLabels, service.Spec.Selector, budget.Spec.Selector.MatchLabels,
		pod.Spec.TopologySpreadConstraints[0].LabelSelector.MatchLabels,
	} {
		require.Equal(t, map[string]string{"app.kubernetes.io/name": "latchkey-gateway"}, labels)
	}
	require.Equal(t, pod.Spec.Containers[0].Ports[0].ContainerPort, service.Spec.Ports[0].TargetPort.IntVal)
	require.Zero(t, deployment.Spec.Strategy.RollingUpdate.MaxUnavailable.IntValue())
}

func TestTheGatewayTakesOverLatchkeysPodAndItsTextStaysText(t *testing.T) {
	objects := render(t, `
internal: {gateway: {enabled: true, pod: {owner: "1e3", image: "a\n  b: {{ c }} #", imagePullPolicy: Always, imagePullSecrets: [{name: "no"}],
  nodeSelector: {"on": "1.10"}, tolerations: [{key: "a: b", tolerationSeconds: 31536000}], securityContext: {runAsUser: 1000660000}}}}`)
	deployment := decode[appsv1.Deployment](t, objects["Deployment/latchkey-gateway"])
	require.Equal(t, []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "Deployment", Name: "latchkey", UID: "1e3"}}, deployment.OwnerReferences)
	pod := deployment.Spec.Template.Spec
	require.Equal(t, "a\n  b: {{ c }} #", pod.Containers[0].Image)
	require.Equal(t, corev1.PullAlways, pod.Containers[0].ImagePullPolicy)
	require.Equal(t, []corev1.LocalObjectReference{{Name: "no"}}, pod.ImagePullSecrets)
	require.Equal(t, map[string]string{"on": "1.10"}, pod.NodeSelector)
	require.Equal(t, []corev1.Toleration{{Key: "a: b", TolerationSeconds: new(int64(31536000))}}, pod.Tolerations)
	require.Equal(t, &corev1.PodSecurityContext{RunAsUser: new(int64(1000660000))}, pod.SecurityContext)
}

func TestInDeckhouseTheGatewayIsPulledFromTheModulesSource(t *testing.T) {
	objects := renderWith(t, inDeckhouse+"gateway: {enabled: true}}", digests)
	deployment := decode[appsv1.Deployment](t, objects["Deployment/latchkey-gateway"])
	pod, secret := deployment.Spec.Template.Spec, decode[corev1.Secret](t, objects["Secret/latchkey-registry"])
	require.Equal(t, "registry.example/modules/latchkey@sha256:abc", pod.Containers[0].Image)
	require.Contains(t, pod.Containers[0].Args, "--namespace=d8-latchkey")
	require.Equal(t, []string{"d8-latchkey", "d8-latchkey"}, []string{deployment.Namespace, secret.Namespace})
	require.Equal(t, []corev1.LocalObjectReference{{Name: secret.Name}}, pod.ImagePullSecrets)
	require.Equal(t, "{}", string(secret.Data[corev1.DockerConfigJsonKey]))
	require.True(t, *pod.SecurityContext.RunAsNonRoot)
}

func TestTheGatewayIsScrapedOnBothHosts(t *testing.T) {
	const served, name = "apis: [monitoring.coreos.com/v1/PodMonitor], ", "PodMonitor/latchkey-gateway"
	require.NotContains(t, render(t, "internal: {"+withImage+"}"), name)
	require.NotContains(t, render(t, "internal: {"+served+"}"), name)
	require.Contains(t, render(t, "internal: {"+served+withImage+"}"), name)

	var monitor metav1.PartialObjectMetadata
	require.NoError(t, yaml.Unmarshal([]byte(renderWith(t, inDeckhouse+served+"gateway: {enabled: true}}", digests)[name]), &monitor))
	require.Equal(t, "d8-latchkey", monitor.Namespace)
	require.Equal(t, "main", monitor.Labels["prometheus"])
}
