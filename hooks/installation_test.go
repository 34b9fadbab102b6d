package hooks

import (
	"io/fs"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/latchkey-dev/latchkey"
	"github.com/latchkey-dev/latchkey/internal/binding"
	"github.com/latchkey-dev/latchkey/internal/kube/platform"
	"github.com/latchkey-dev/latchkey/testing/harness"
)

const moduleNamespace = "{apiVersion: v1, kind: Namespace, metadata: {name: latchkey}}"

func installed(t *testing.T) *harness.Harness {
	h := harness.New(t, Installation, moduleNamespace)
	for name := range ownCRDs() {
		h.Apply(servedCRD(name, "v1alpha1"))
	}
	return h
}

func TestEveryCRDIsLookedAfter(t *testing.T) {
	files, err := fs.Glob(latchkey.CRDs, "crds/*")
	require.NoError(t, err)
	require.ElementsMatch(t, files, slices.Collect(maps.Values(ownCRDs())))
}

func TestWhatIsDeletedIsPutBackAndFailsTheRun(t *testing.T) {
	h := installed(t).Run()
	h.Remove(moduleNamespace)
	h.Remove(servedCRD("registrations.latchkey.dev", "v1alpha1"))
	h.Refuse = forbid("create")
	require.ErrorContains(t, h.Try(), "namespace latchkey is missing, and cannot be made again")

	h.Refuse = nil
	require.ErrorContains(t, h.Try(), "CRD registrations.latchkey.dev was missing")
	require.NotNil(t, harness.Find[corev1.Namespace](h, "", "latchkey"))
	require.Equal(t, "Registration", harness.Find[apiextensionsv1.CustomResourceDefinition](h, "", "registrations.latchkey.dev").Spec.Names.Kind)
}

// Helm refuses a chart whose namespace someone else has made.
func TestInDeckhouseTheNamespaceIsLeftToHelm(t *testing.T) {
	h := installed(t)
	h.Platform = platform.Deckhouse
	require.ErrorIs(t, h.Try(), binding.ErrWaiting)
	require.Empty(t, h.Writes)
}

func TestAMistakeInTheSettingsIsReportedOnce(t *testing.T) {
	for _, mistake := range mistakes {
		h := installed(t).Run()
		require.Equal(t, 1.0, h.Gauge("latchkey_settings_valid")[""])
		require.Contains(t, h.Settings(mistake).Run().Warnings("addon-operator"), "The last good ones stay in force")
		require.Equal(t, map[string]float64{"": 0}, h.Gauge("latchkey_settings_valid"))
		require.Empty(t, h.Run().Writes)
	}
}
