package credential

import (
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/latchkey-dev/latchkey/internal/engine/record"
)

// Records hold fingerprints, so another value would reissue every credential on upgrade.
func TestTheFingerprintDoesNotChange(t *testing.T) {
	published := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"own": "a", "other": "b"}, Annotations: map[string]string{"own": "c"}},
		Data:       map[string][]byte{"token": []byte("d"), "server": []byte("e")},
	}
	require.Equal(t, "112691133805cb3b0ce29d3ca40467a1", fingerprint(published, record.Published{Labels: []string{"own"}, Annotations: []string{"own"}}))
}
