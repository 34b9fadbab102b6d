package hooks

import (
	"encoding/base64"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/testing/harness"
)

// Every run of the harness also checks that a filter gives the same for an
// object as for its projection. This checks what a projection leaves out.
func TestNoProjectionLetsSecretBytesThrough(t *testing.T) {
	encoded := base64.StdEncoding.EncodeToString([]byte("SECRET"))
	laden := `
apiVersion: v1
kind: Any
metadata:
  name: kept
  annotations: {kubectl.kubernetes.io/last-applied-configuration: SECRET}
spec: {clientRandom: SECRET}
data: {token: %s, token-secret: %s, value: %s, values: %s, kubeconfig: %s, regCode: %s, certificate: %s, salt: %s, ca.crt: %s,
  tls.key: %s, bootstrap.sh: %s, cloud-config: %s}`
	object := &unstructured.Unstructured{}
	require.NoError(t, yaml.Unmarshal([]byte(strings.ReplaceAll(laden, "%s", encoded)), object))

	checked := 0
	for _, h := range allHooks {
		for _, watch := range h.Bindings {
			spec := watch.Spec()
			if spec.Kind.Kind != "Secret" && spec.Optional == nil {
				continue
			}
			projected, err := harness.Project(t, spec, object).MarshalJSON()
			require.NoError(t, err)
			require.NotRegexp(t, "SECRET|"+encoded, string(projected), spec.Name)
			require.Contains(t, string(projected), "kept")
			checked++
		}
	}
	require.Positive(t, checked)
}

// A binding to a kind that is not served would keep the host itself from becoming ready.
func TestEveryForeignKindIsOptional(t *testing.T) {
	for _, h := range allHooks {
		for _, watch := range h.Bindings {
			spec := watch.Spec()
			require.True(t, spec.Optional != nil || kube.Scheme.Recognizes(spec.Kind), "%s binds %s", h.Name, spec.Kind)
		}
	}
}

func TestMetricGroupsHaveTheModulesPrefix(t *testing.T) {
	require.Equal(t, []string{"latchkey-node-tokens"}, nodes(t, worker("")).Run().MetricGroups())
}
