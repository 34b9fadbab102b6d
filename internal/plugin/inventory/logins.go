package inventory

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/capability"
	"github.com/latchkey-dev/latchkey/internal/engine/account"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/issuer/satoken"
	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/kube/platform"
	"github.com/latchkey-dev/latchkey/internal/report/reason"
	"github.com/latchkey-dev/latchkey/internal/settings"
)

// loginItems has one item for all of a source's logins, if it has any. Their tokens are stored nowhere, so it goes by the status.
func (s Source) loginItems(now time.Time) []Item {
	if len(s.Logins) == 0 {
		return nil
	}
	own := s.ownStatus().Status
	item := Item{ID: s.Capability.ID(s.Source, record.Place{}), Now: now, EndsAt: s.EndsAt(), LastLogin: own.LastLogin}
	switch shown := own.Logins; {
	case shown == nil:
		item.State, item.Message = reason.Pending, "the gateway has not been given the logins: if this lasts, check that Latchkey is running"
	case shown.Ready:
		item.State = Ready
	default:
		item.State, item.Message = reason.Reason(shown.Reason), shown.Message
	}
	asked := s.Object.GetAnnotations()[v1alpha1.AnnotationRevoke]
	item.RevokeHandled = own.Logins != nil && own.Logins.LastHandledRevoke == asked
	return []Item{item}
}

// identifyLogin traces a token from the gateway by its anchor.
func (r Reader) identifyLogin(ctx context.Context, origin capability.Origin, claims satoken.Claims) (capability.Origin, error) {
	origin.Latchkey, origin.TokenID = true, claims.ID
	namespace := claims.Kubernetes.Namespace
	anchor, err := kube.Find[corev1.Secret](ctx, r.API, namespace, claims.Kubernetes.Secret.Name)
	if anchor == nil {
		return origin, err
	}
	// A tenant can mark a Secret of theirs as any source's.
	source, _ := record.ParseMark(anchor)
	d, known := r.Capabilities.OfKind(source.Kind)
	seen := account.Labelled{Made: record.Made{Ref: record.Ref{Kind: account.Anchor, Place: record.PlaceOf(anchor)}}, Source: source}
	if known && d.Logins != nil && d.Accounts.Genuine(seen, platform.Of(r.Home)) {
		origin.Source, origin.Capability = &source, d.Name
	}
	return origin, nil
}

// forecastLogins goes by the ledgers, which have the terms on which tokens were given out.
func (r Reader) forecastLogins(ctx context.Context, next settings.Settings) (revocations []Revocation, err error) {
	ledgers, err := account.ListLedgers(ctx, r.API, r.Home)
	for _, ledger := range ledgers {
		d, known := r.Capabilities.Named(ledger.Capability)
		if !known || d.Plugin.ForecastLogins == nil || len(ledger.Logins.Anchors) == 0 {
			continue
		}
		why := d.Plugin.ForecastLogins(ledger.Logins, next)
		if disabled := d.Lifetimes(next).Disabled; disabled != nil {
			why = disabled.Reason
		}
		if why != "" {
			revocations = append(revocations, Revocation{d.ID(ledger.Source, record.Place{}), why})
		}
	}
	return revocations, err
}
