package hooks

import (
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/testing/harness"
)

func TestAnAdmissionFromBeforeThePolicyWasInForceIsDropped(t *testing.T) {
	h := accesses(t, ci("latchkey.dev/admitted: policy"), inForce("clusterinvitation.latchkey.dev"), inForce(joinPolicy),
		inForce(accessPolicy), inForce(tokenPolicy)).Use(Admission)
	h.Remove(enforcedSince("clusteraccess.latchkey.dev", ""))
	h.Refuse = func(write string) error {
		if strings.HasPrefix(write, "create ClusterAccess") {
			return errors.New("denied, because of latchkey.dev/probe")
		}
		return nil
	}
	h.Run()
	require.Equal(t, "2030-01-01T12:00:01Z", harness.Find[corev1.ConfigMap](h, "latchkey", "clusteraccess.latchkey.dev").Data["since"])
	require.Empty(t, harness.Find[v1alpha1.ClusterAccess](h, "", "ci").Annotations)
	require.Regexp(t, "^NotAdmitted", ready(h.Use(ClusterAccess).Run(), "ci"))
}
