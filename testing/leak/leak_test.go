package leak

import (
	"encoding/base64"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
)

func TestATokenIsFoundInEveryForm(t *testing.T) {
	var detector Detector
	detector.learn(&corev1.Secret{Data: map[string][]byte{
		"token-secret": []byte("0123456789abcdef"),
		"kubeconfig":   []byte("token: eyJhbGci.eyJhdWQi.c2lnbmF0dXJlLWJ5dGVz\n"),
	}})
	for _, secret := range []string{"0123456789abcdef", "c2lnbmF0dXJlLWJ5dGVz"} {
		require.NotEmpty(t, detector.Search(map[string]string{"log": "token=" + secret}))
		for _, prefix := range []string{"", "a", "ab"} {
			encoded := base64.StdEncoding.EncodeToString([]byte(prefix + secret + "\n"))
			require.NotEmpty(t, detector.Search(map[string]string{"log": encoded}))
		}
	}
	require.Empty(t, detector.Search(map[string]string{"log": "token=[redacted]"}))
}
