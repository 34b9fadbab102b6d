package inventory

import (
	"context"
	"crypto/subtle"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/bootstrap"
	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/platform"
	"github.com/latchkey-dev/latchkey/internal/record"
	"github.com/latchkey-dev/latchkey/internal/remote"
	"github.com/latchkey-dev/latchkey/internal/satoken"
	"github.com/latchkey-dev/latchkey/internal/secret"
)

// Origin is what is known of where a token came from.
type Origin struct {
	// Latchkey is true if the token is, or by its claims was, Latchkey's.
	Latchkey bool `json:"latchkey"`
	// Source is nil if that is gone or not known.
	Source     *record.Source      `json:"source,omitempty"`
	Capability v1alpha1.Capability `json:"capability,omitempty"`
	// Subject is who the token says that it is.
	Subject   string    `json:"subject,omitempty"`
	ExpiresAt time.Time `json:"expiresAt,omitzero"`
}

// Identify traces a token to its source.
func (r Reader) Identify(ctx context.Context, token secret.Value) (Origin, error) {
	if bootstrapToken.MatchString(token.Reveal()) {
		return r.identifyBootstrap(ctx, token)
	}
	claims, err := satoken.ReadClaims(token)
	if err != nil {
		return Origin{}, nil //nolint:nilerr // Latchkey makes no other kind of token.
	}
	origin := Origin{Subject: claims.Subject}
	if claims.ExpiresAt > 0 {
		origin.ExpiresAt = time.Unix(claims.ExpiresAt, 0).UTC()
	}
	namespace, bound := claims.Kubernetes.Namespace, claims.Kubernetes.Secret.Name
	switch {
	case strings.HasPrefix(bound, record.NamePrefix):
		origin.Latchkey = true
		if namespace == platform.Of(r.Home).AccountNamespace {
			// An anchor there has the name of its record.
			namespace = r.Home
		} else if namespace != r.Home {
			origin.Capability = v1alpha1.CapabilityWorkload
		}
		stored, err := kube.Find[corev1.Secret](ctx, r.API, namespace, bound)
		if stored == nil {
			return origin, err
		}
		if rec, readable := record.Decode(stored); readable && rec.Home(r.Home) == namespace {
			origin.Source, origin.Capability = &rec.Source, rec.Capability
		}
	case remote.Issued(claims):
		ledger, err := r.ledgerOf(ctx, claims)
		origin.Latchkey, origin.Capability = true, v1alpha1.CapabilityRemote
		if ledger.Source.Name != "" {
			origin.Source = &ledger.Source
		}
		return origin, err
	}
	return origin, nil
}

func (r Reader) identifyBootstrap(ctx context.Context, token secret.Value) (Origin, error) {
	id := bootstrap.ID(token)
	origin := Origin{Subject: bootstrap.UserPrefix + id}
	stored, err := kube.Find[corev1.Secret](ctx, r.API, metav1.NamespaceSystem, bootstrap.SecretName(id))
	if err != nil {
		return origin, err
	}
	if stored == nil {
		// A revoked token leaves only the Event that named it, for as long as Events are kept.
		events, err := r.Events(ctx, metav1.NamespaceDefault, client.MatchingFields{"involvedObject.kind": kube.NodeGroup.Kind})
		for _, event := range events {
			if strings.Contains(event.Message, "token "+id+" ") {
				origin.Latchkey, origin.Source = true, &record.Source{Kind: kube.NodeGroup.Kind, Name: event.InvolvedObject.Name}
			}
		}
		return origin, err
	}
	if subtle.ConstantTimeCompare(fmt.Appendf(nil, "%s.%s", id, stored.Data[bootstrap.KeySecret]), []byte(token.Reveal())) != 1 {
		return origin, nil
	}
	origin.ExpiresAt, _ = time.Parse(time.RFC3339, string(stored.Data[bootstrap.KeyExpiration]))
	if source, marked := record.ParseMark(stored); marked {
		origin.Latchkey, origin.Source, origin.Capability = true, &source, v1alpha1.CapabilityNode
	}
	return origin, nil
}
