package node

import (
	"context"
	"crypto/subtle"
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/latchkey-dev/latchkey/internal/capability"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/issuer/bootstrap"
	"github.com/latchkey-dev/latchkey/internal/kube/secret"
	"github.com/latchkey-dev/latchkey/internal/report/event"
)

// tracer finds a bootstrap token's group by the token's random ID.
type tracer struct{}

func (tracer) Matches(token secret.Value) bool { return bootstrap.Is(token) }

func (tracer) MadeHere(_ context.Context, _ capability.Cluster, origin capability.Origin, _ secret.Value) bool {
	return origin.Source != nil
}

func (tracer) Trace(ctx context.Context, c capability.Cluster, token secret.Value) (capability.Origin, error) {
	id := bootstrap.ID(token)
	origin := capability.Origin{Subject: bootstrap.UserPrefix + id}
	stored, err := bootstrap.Find(ctx, c.API, id)
	if err != nil {
		return origin, err
	}
	if stored == nil {
		// A revoked token leaves only the Event that named it, for as long as Events are kept.
		events, err := event.List(ctx, c.API, metav1.NamespaceDefault, client.MatchingFields{"involvedObject.kind": Kind.Kind})
		for _, issued := range events {
			if strings.Contains(issued.Message, "token "+id+" ") {
				origin.Latchkey, origin.Source = true, &record.Source{Kind: Kind.Kind, Name: issued.InvolvedObject.Name}
			}
		}
		return origin, err
	}
	if subtle.ConstantTimeCompare(fmt.Appendf(nil, "%s.%s", id, stored.Data[bootstrap.KeySecret]), []byte(token.Reveal())) != 1 {
		return origin, nil
	}
	origin.ExpiresAt, _ = time.Parse(time.RFC3339, string(stored.Data[bootstrap.KeyExpiration]))
	if source, marked := record.ParseMark(stored); marked {
		origin.Latchkey, origin.Source, origin.Capability = true, &source, Name
	}
	return origin, nil
}
