package node

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/latchkey-dev/latchkey/internal/capability/node/join"
	"github.com/latchkey-dev/latchkey/internal/engine/credential"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/issuer/bootstrap"
	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/kube/cluster"
	"github.com/latchkey-dev/latchkey/internal/kube/secret"
	"github.com/latchkey-dev/latchkey/internal/report/reason"
)

// discoverable reports whether token discovery leads to this endpoint. kubeadm checks the CA
// in cluster-info against the hashes that it is given, and then goes on at the address there.
func discoverable(endpoint cluster.Endpoint, info cluster.Info) bool {
	server, _ := cluster.ParseURL(info.Server)
	advertised, _ := cluster.ParseBundle(info.CA)
	return server == endpoint.Server && endpoint.CA.Overlaps(advertised)
}

// checkingDiscovery also rejects a token whose Secret counts on a signature that can no longer be read.
type checkingDiscovery struct {
	credential.Issuer
	api        client.Reader
	signatures *bootstrap.Signatures
}

func (c checkingDiscovery) Verify(ctx context.Context, stored record.Stored, token secret.Value) error {
	if err := c.Issuer.Verify(ctx, stored, token); err != nil {
		return err
	}
	published, err := kube.Find[corev1.Secret](ctx, c.api, stored.Secret.Namespace, stored.Secret.Name)
	if published == nil || !join.DiscoversByToken(published.Data) {
		return err
	}
	if signed, err := c.signatures.Has(ctx, token); signed || err != nil {
		return err
	}
	return reason.TokenRejected.Because("kubeadm can no longer read the token's signature in cluster-info")
}
