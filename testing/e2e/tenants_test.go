package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/latchkey-dev/latchkey/internal/capability/workload"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/engine/rotation"
	"github.com/latchkey-dev/latchkey/testing/leak"
)

// forge makes a Secret that is labelled as the record of a WorkloadGroup which does not exist.
func (c cluster) forge(group string, secretType corev1.SecretType, edit *strings.Replacer) *corev1.Secret {
	c.t.Helper()
	forged := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "hostile"}}
	source := record.Source{APIVersion: "networking.istio.io/v1", Kind: "WorkloadGroup", Namespace: "hostile", Name: group}
	require.NoError(c.t, record.Record{ID: workload.Credential(source), State: rotation.State{Live: true}}.Encode(forged))
	forged.Type, forged.Annotations[record.AnnotationState] = secretType, edit.Replace(forged.Annotations[record.AnnotationState])
	require.NoError(c.t, c.Create(c.t.Context(), forged))
	return forged
}

func TestOneTenantHarmsOnlyItself(t *testing.T) {
	t.Parallel()
	c := newFullCluster(t)
	c.tenant("hostile")
	unedited := strings.NewReplacer()
	ignored := []*corev1.Secret{c.forge("odd", record.Type, strings.NewReplacer(`"live":true`, `"liveUntil":"2030-01-01T00:00:00+24:00"`))}
	for i := range 300 {
		ignored = append(ignored, c.forge(fmt.Sprint("opaque", i), corev1.SecretTypeOpaque, unedited))
	}
	c.start("requestsPerSecond: 100")

	c.step("what only looks like a record causes no work and no alert", func(c cluster) {
		require.True(c.t, c.inMesh(c.workloadSecret("neighbour", "")))
		require.Equal(c.t, -1.0, c.metric("latchkey_credential_problem", "hostile"))
		require.NotContains(c.t, c.plugin("status -A --check"), "hostile")
		require.NotContains(c.t, fmt.Sprint(c.writes()), "hostile")
	})
	c.step("forged records that are believed wait their turn", func(c cluster) {
		resume := c.pause()
		for i := range 400 {
			c.forge(fmt.Sprint("believed", i), record.Type, unedited)
		}
		c.tenant("patient")
		c.workloadGroup("patient", "patient", "")
		before := len(c.writes())
		resume()
		require.True(c.t, c.inMesh(c.secret("patient", "patient-token")))
		c.eventually("the forgeries to go", func() bool { return len(c.secrets("hostile", nil)) == len(ignored) })
		var order []string
		for _, write := range c.writes()[before:] {
			order = append(order, fmt.Sprint(write))
		}
		served := slices.IndexFunc(order, func(write string) bool { return strings.Contains(write, "patient-token") })
		require.Contains(c.t, strings.Join(order[served:], " "), "believed", "the neighbour was served before the last of them went")
	})
	c.step("the last deadline that can be written gets one token, which can be suspended", func(c cluster) {
		output := c.readyAccess("endless", editApps, `expiresAt: "9999-12-31T23:59:59-05:00"`)
		c.awaitTicks("cluster-access", 1)
		require.Equal(c.t, output, c.findSecret("ci", "endless"))
		c.annotate("clusteraccess/endless", "latchkey.dev/suspend=true")
		c.awaitRefused(c.bearer(output))
	})
	c.step("a padded account is served, and its padding is in no snapshot", func(c cluster) {
		padding := strings.Repeat("padding", 15000)
		c.tenant("padded")
		c.kubectl("annotate", "-n", "padded", "serviceaccount/vm", "latchkey.dev/padding="+padding)
		c.workloadGroup("padded", "padded", "latchkey.dev/padding: "+padding)
		require.True(c.t, c.inMesh(c.secret("padded", "padded-token")))
		places, err := leak.Places(c.t.Context(), c.Plane, c.latchkey)
		require.NoError(c.t, err)
		require.False(c.t, strings.Contains(places["the debug socket's snapshots"], "paddingpadding"))
	})
	c.step("purge neither fails on forgeries nor removes them", func(c cluster) {
		c.stop()
		require.NotContains(c.t, c.plugin("purge --yes"), "hostile")
		for _, forged := range ignored[:2] {
			require.Equal(c.t, forged.ResourceVersion, c.secret("hostile", forged.Name).ResourceVersion)
		}
	})
}
