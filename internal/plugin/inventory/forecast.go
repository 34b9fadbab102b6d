package inventory

import (
	"cmp"
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/capability/invitation"
	"github.com/latchkey-dev/latchkey/internal/capability/workload"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/engine/rotation"
	"github.com/latchkey-dev/latchkey/internal/issuer/bootstrap"
	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/kube/annotation"
	"github.com/latchkey-dev/latchkey/internal/report/reason"
	"github.com/latchkey-dev/latchkey/internal/settings"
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
	for _, kind := range Kinds {
		sources, err := kind.List(ctx, r.API, "", labels.Everything())
		if err != nil {
			return nil, err
		}
		for _, source := range sources {
			before, after := source.asks(inForce, version), source.asks(next, version)
			for _, id := range source.Credentials(r.Home) {
				rec := records[id.RecordPlace(r.Home)]
				if rec == nil || !rec.State.Live {
					continue
				}
				if why := after.revokes(before, rec.State); why != "" {
					revocations = append(revocations, Revocation{id, why})
				}
			}
		}
	}
	return revocations, nil
}

// wish is as much of a source's request as the settings have a say in.
type wish struct {
	stop     *reason.Problem
	lifetime rotation.Lifetime
	// identity is a token's groups or audiences, and is unknown under invalid settings.
	identity []string
}

func (s Source) asks(under settings.Settings, serverVersion string) (w wish) {
	annotations := s.Object.GetAnnotations()
	ttl, renewBefore := annotations[v1alpha1.AnnotationTTL], annotations[v1alpha1.AnnotationRenewBefore]
	var policy settings.Policy
	switch s.Kind {
	case kube.NodeGroup.Kind:
		policy, w.identity = under.NodePolicy(), bootstrap.Groups(s.Name, under.NodeTokens.ExtraGroups)
		if under.NodeTokens.Approval != settings.Always {
			w.stop = bootstrap.Unguardable(serverVersion)
		}
	case kube.WorkloadGroup.Kind:
		policy = under.WorkloadPolicy()
		w.identity, w.stop = workload.Audiences(under.WorkloadTokens, s.Source, annotation.List(annotations[v1alpha1.AnnotationAudiences]))
	default:
		if policy = under.AccessPolicy(); s.Kind == invitation.Guarded.Kind {
			policy = under.InvitationPolicy()
		}
		ttl, _, _ = unstructured.NestedString(s.Object.Object, "spec", "ttl")
		renewBefore, _, _ = unstructured.NestedString(s.Object.Object, "spec", "renewBefore")
	}
	w.stop = cmp.Or(policy.Disabled, w.stop)
	w.lifetime, _ = policy.Lifetime(settings.Field{Text: ttl}, settings.Field{Text: renewBefore})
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
