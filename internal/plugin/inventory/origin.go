package inventory

import (
	"context"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/capability"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/gateway/table"
	"github.com/latchkey-dev/latchkey/internal/issuer/satoken"
	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/kube/platform"
	"github.com/latchkey-dev/latchkey/internal/kube/secret"
)

// Traced finds the capability whose Tracer knows a token's form, if any does.
func (r Reader) Traced(token secret.Value) (capability.Descriptor, bool) {
	return r.Capabilities.Find(func(d capability.Descriptor) bool { return d.Plugin.Tracer != nil && d.Plugin.Tracer.Matches(token) })
}

// Identify traces a token to its source. With an error, it returns as much as it found.
func (r Reader) Identify(ctx context.Context, token secret.Value) (capability.Origin, error) {
	if d, traced := r.Traced(token); traced {
		return d.Plugin.Tracer.Trace(ctx, r.Cluster, token)
	}
	claims, err := satoken.ReadClaims(token)
	if err != nil {
		return capability.Origin{}, nil //nolint:nilerr // Latchkey makes no other kind of token.
	}
	origin := capability.Claimed(claims)
	namespace, bound := claims.Kubernetes.Namespace, claims.Kubernetes.Secret.Name
	if strings.HasPrefix(bound, table.AnchorPrefix) {
		return r.identifyLogin(ctx, origin, claims)
	}
	if origin.Latchkey = strings.HasPrefix(bound, record.NamePrefix); !origin.Latchkey {
		return origin, nil
	}
	if namespace == platform.Of(r.Home).AccountNamespace {
		// An anchor there has the name of its record.
		namespace = r.Home
	} else if namespace != r.Home {
		// This stands if the record is gone.
		likely, _ := r.Capabilities.Find(func(d capability.Descriptor) bool { return d.Records == record.BesideSecret })
		origin.Capability = likely.Name
	}
	stored, err := kube.Find[corev1.Secret](ctx, r.API, namespace, bound)
	if apierrors.IsForbidden(err) {
		return r.identifyBySecret(ctx, origin, claims, err)
	} else if stored == nil {
		return origin, err
	}
	if rec, believed := r.Stores().Believed(stored, stored.Type); believed {
		origin.Source, origin.Capability, origin.Secret = &rec.Source, rec.Capability, rec.Secret
	}
	return origin, nil
}

// identifyBySecret is for a tenant, who may not read the record. A Secret in
// their namespace is the token's if its record would have the name that the token is bound to.
func (r Reader) identifyBySecret(ctx context.Context, origin capability.Origin, claims satoken.Claims, forbidden error) (capability.Origin, error) {
	published, _ := r.published(ctx, r.Namespace)
	for _, candidate := range published {
		source, _ := record.ParseMark(&candidate)
		id := record.ID{Capability: v1alpha1.Capability(candidate.Labels[v1alpha1.LabelCredential]), Source: source, Secret: record.PlaceOf(&candidate)}
		if id.RecordName() == claims.Kubernetes.Secret.Name {
			origin.Source, origin.Capability, origin.Secret = &source, id.Capability, id.Secret
			return origin, nil
		}
	}
	return origin, forbidden
}
