package inventory

import (
	"context"
	"crypto/subtle"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/capability/access/remote"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/issuer/bootstrap"
	"github.com/latchkey-dev/latchkey/internal/issuer/satoken"
	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/kube/platform"
	"github.com/latchkey-dev/latchkey/internal/kube/secret"
	"github.com/latchkey-dev/latchkey/internal/plugin/tokenscan"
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

	// secret is where the token was published, if that is known.
	secret record.Place
}

// Identify traces a token to its source. With an error, it returns as much as it found.
func (r Reader) Identify(ctx context.Context, token secret.Value) (Origin, error) {
	if tokenscan.IsBootstrap(token) {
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
		if apierrors.IsForbidden(err) {
			return r.identifyBySecret(ctx, origin, claims, err)
		} else if stored == nil {
			return origin, err
		}
		if rec, believed := record.Believed(stored, stored.Type, r.Home); believed {
			origin.Source, origin.Capability, origin.secret = &rec.Source, rec.Capability, rec.Secret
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

// identifyBySecret is for a tenant, who may not read the record. A Secret in
// their namespace is the token's if its record would have the name that the token is bound to.
func (r Reader) identifyBySecret(ctx context.Context, origin Origin, claims satoken.Claims, forbidden error) (Origin, error) {
	published, _ := r.published(ctx, r.Namespace)
	for _, candidate := range published {
		source, _ := record.ParseMark(&candidate)
		id := record.ID{Capability: v1alpha1.Capability(candidate.Labels[v1alpha1.LabelCredential]), Source: source, Secret: record.PlaceOf(&candidate)}
		if id.RecordName() == claims.Kubernetes.Secret.Name {
			origin.Source, origin.Capability, origin.secret = &source, id.Capability, id.Secret
			return origin, nil
		}
	}
	return origin, forbidden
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
