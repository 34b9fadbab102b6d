package e2e

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/report/status"
	"github.com/latchkey-dev/latchkey/testing/controlplane"
	"github.com/latchkey-dev/latchkey/testing/tools"
)

func TestAStatusIsWrittenOnlyToTheObjectThatWasRead(t *testing.T) {
	onlyOn(t, !inDeckhouse)
	c := newCluster(t, controlplane.Options{})
	require.NoError(t, c.InstallCRDs(t.Context(), filepath.Join(tools.Root(), "crds")))
	object := &v1alpha1.Registration{ObjectMeta: metav1.ObjectMeta{Name: "a"}, Spec: v1alpha1.RegistrationSpec{Mode: v1alpha1.Online}}
	require.NoError(t, c.Create(t.Context(), object))
	write := func(generation int64, uid types.UID, version string) error {
		to := corev1.ObjectReference{APIVersion: v1alpha1.GroupVersion.String(), Kind: "Registration", Name: "a", UID: uid, ResourceVersion: version}
		return status.Write(t.Context(), status.Through(c), to, v1alpha1.RegistrationStatus{}, v1alpha1.RegistrationStatus{ObservedGeneration: generation})
	}

	require.NoError(t, write(1, "", object.ResourceVersion))
	c.kubectl("patch", "registrations.latchkey.dev/a", "--subresource=status", "--type=merge", "-p",
		`{"status": {"conditions": [{"type": "Other", "status": "True", "reason": "Other", "message": "", "lastTransitionTime": "2030-01-01T00:00:00Z"}]}}`)
	require.NoError(t, write(2, object.UID, ""))
	require.True(t, kube.Stale(write(3, object.UID, object.ResourceVersion)), "it has changed since")
	require.Error(t, write(4, "an-earlier-one", ""))
	require.NoError(t, c.Get(t.Context(), client.ObjectKeyFromObject(object), object))
	require.EqualValues(t, 2, object.Status.ObservedGeneration)
	require.Len(t, object.Status.Conditions, 1, "a writer that has seen no status yet leaves the fields of others")
}
