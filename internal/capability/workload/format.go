package workload

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	"github.com/latchkey-dev/latchkey/internal/kube/secret"
)

// Format is a group's Secret. Its keys are the file names that Istio's agent reads.
type Format struct {
	// RootCert is the mesh's CA, if that is known.
	RootCert string
}

// Type implements credential.Format.
func (Format) Type() corev1.SecretType { return "latchkey.dev/workload-token" }

// Token implements credential.Format.
func (Format) Token(data map[string][]byte) (secret.Value, error) {
	return secret.New(string(data["token"])), nil
}

// Render implements credential.Format.
func (f Format) Render(_ context.Context, token secret.Value) (map[string][]byte, error) {
	data := map[string][]byte{"token": []byte(token.Reveal()), "istio-token": []byte(token.Reveal())}
	if f.RootCert != "" {
		data[rootKey] = []byte(f.RootCert)
	}
	return data, nil
}
