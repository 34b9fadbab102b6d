package remote

import (
	"context"
	"strings"

	"github.com/latchkey-dev/latchkey/internal/capability"
	"github.com/latchkey-dev/latchkey/internal/engine/account"
	"github.com/latchkey-dev/latchkey/internal/engine/credential"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/issuer/satoken"
	"github.com/latchkey-dev/latchkey/internal/kube/secret"
)

// tracer finds a token's source by its namespace in the target, whose name has this cluster's UID in it.
type tracer struct{}

func (tracer) Matches(token secret.Value) bool {
	claims, _ := satoken.ReadClaims(token)
	return strings.HasPrefix(claims.Kubernetes.Secret.Name, anchorPrefix) && strings.HasPrefix(claims.Kubernetes.Namespace, namespacePrefix)
}

func (tracer) Trace(ctx context.Context, c capability.Cluster, token secret.Value) (capability.Origin, error) {
	claims, _ := satoken.ReadClaims(token)
	origin := capability.Claimed(claims)
	origin.Latchkey, origin.Capability = true, Name
	ledger, err := ledgerOf(ctx, c, token)
	if ledger.Source.Name != "" {
		origin.Source = &ledger.Source
	}
	return origin, err
}

// MadeHere is false while the token's record is still there, since the token then ought to work.
func (tracer) MadeHere(ctx context.Context, c capability.Cluster, origin capability.Origin, token secret.Value) bool {
	claims, _ := satoken.ReadClaims(token)
	records, err := credential.ListRecords(ctx, c.API, capability.List{Capability}.Stores(c.Home), c.Home)
	for _, rec := range records {
		if claims.Kubernetes.Secret.Name == anchorName(rec.UID) {
			return false
		}
	}
	return origin.Source != nil && err == nil
}

func ledgerOf(ctx context.Context, c capability.Cluster, token secret.Value) (record.Ledger, error) {
	claims, _ := satoken.ReadClaims(token)
	ledgers, err := account.ListLedgers(ctx, c.API, c.Home)
	for _, ledger := range ledgers {
		if ledger.Remote.Namespace != "" && ledger.Remote.Namespace == claims.Kubernetes.Namespace {
			return ledger, nil
		}
	}
	return record.Ledger{}, err
}
