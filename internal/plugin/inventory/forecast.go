package inventory

import (
	"cmp"
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/engine/rotation"
	"github.com/latchkey-dev/latchkey/internal/report/reason"
	"github.com/latchkey-dev/latchkey/internal/settings"
	"github.com/latchkey-dev/latchkey/internal/source"
)

// Revocation is a credential whose tokens a change of the settings would revoke.
type Revocation struct {
	record.ID
	Reason reason.Reason
}

// Forecast returns what Latchkey would revoke if these settings took the place of those in force.
func (r Reader) Forecast(ctx context.Context, inForce, next settings.Settings) (revocations []Revocation, err error) {
	records, recordsErr := r.Records(ctx, "")
	version, versionErr := r.API.Version(ctx)
	if err := cmp.Or(recordsErr, versionErr); err != nil {
		return nil, err
	}
	for _, kind := range r.Capabilities.SourceKinds() {
		sources, err := r.List(ctx, kind, "", labels.Everything())
		if err != nil {
			return nil, err
		}
		for _, source := range sources {
			before, after := source.asks(inForce, version), source.asks(next, version)
			for _, id := range source.Credentials {
				rec := records[source.Capability.Store(r.Home).RecordPlace(id)]
				if rec == nil || !rec.State.Live {
					continue
				}
				if why := after.revokes(before, rec.State); why != "" {
					revocations = append(revocations, Revocation{id, why})
				}
			}
		}
	}
	logins, err := r.forecastLogins(ctx, next)
	return append(revocations, logins...), err
}

// wish is as much of a source's request as the settings have a say in.
type wish struct {
	stop     *reason.Problem
	lifetime rotation.Lifetime
	// identity is a token's groups or audiences, and is unknown under invalid settings.
	identity []string
}

func (s Source) asks(under settings.Settings, serverVersion string) (w wish) {
	if forecast := s.Capability.Plugin.Forecast; forecast != nil {
		w.identity, w.stop = forecast(s.Object, under, serverVersion)
	}
	policy := s.Capability.Lifetimes(under)
	w.stop, w.lifetime = cmp.Or(policy.Disabled, w.stop), source.Of(s.Object).Desired(policy).Lifetime
	if under.Problem != nil {
		w.identity = nil
	}
	return w
}

func (w wish) revokes(before wish, state rotation.State) reason.Reason {
	switch {
	case w.stop != nil:
		return w.stop.Reason
	case before.identity != nil && !slices.Equal(w.identity, before.identity):
		return reason.IdentityChanged
	case w.lifetime.Shortens(state.Lifetime):
		return reason.LifetimeReduced
	default:
		return ""
	}
}
