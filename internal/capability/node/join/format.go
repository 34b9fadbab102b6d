// Package join renders the Secret from which a machine joins the cluster. It
// imports cluster, kubeconfig and secret, and no SDK.
package join

import (
	"context"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/latchkey-dev/latchkey/internal/kube/cluster"
	"github.com/latchkey-dev/latchkey/internal/kube/kubeconfig"
	"github.com/latchkey-dev/latchkey/internal/kube/secret"
)

// The keys of a join Secret.
const (
	KeyToken      = "token"
	KeyCA         = "ca.crt"
	KeyCAHash     = "ca-cert-hash"
	KeyServer     = "server"
	KeyKubeconfig = "bootstrap-kubeconfig"
	KeyKubeadm    = "kubeadm-join.yaml"
	KeyScript     = "join.sh"
)

// Format is one NodeGroup's join Secret.
type Format struct {
	Endpoint cluster.Endpoint
	Node     Node
	// Signed reports whether token discovery will work for a new token.
	Signed func(context.Context, secret.Value) bool
	// Script is set where kubeadm cannot join. It gives the platform's own script, or nil if there is none.
	Script func(context.Context, secret.Value) ([]byte, error)
}

// Type implements credential.Format.
func (Format) Type() corev1.SecretType { return "latchkey.dev/node-join" }

// Token implements credential.Format.
func (Format) Token(data map[string][]byte) (secret.Value, error) {
	return secret.New(string(data[KeyToken])), nil
}

// Render implements credential.Format.
func (f Format) Render(ctx context.Context, token secret.Value) (map[string][]byte, error) {
	bootstrap, err := kubeconfig.Write("bootstrap", "", f.Endpoint, token)
	if err != nil {
		return nil, err
	}
	data := map[string][]byte{
		KeyToken:      []byte(token.Reveal()),
		KeyCA:         f.Endpoint.CA.PEM(),
		KeyCAHash:     []byte(strings.Join(f.Endpoint.CA.Hashes(), ",")),
		KeyServer:     []byte(f.Endpoint.Server),
		KeyKubeconfig: bootstrap,
	}
	if f.Script != nil {
		own, err := f.Script(ctx, token)
		if own != nil {
			data[KeyScript] = own
		}
		return data, err
	}
	if data[KeyKubeadm], err = f.kubeadm(token, f.Signed(ctx, token)); err != nil {
		return nil, err
	}
	data[KeyScript], err = f.script(bootstrap)
	return data, err
}
