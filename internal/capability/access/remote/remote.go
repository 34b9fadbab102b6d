// Package remote serves a ClusterAccess whose account is in another cluster. That is the
// work of the packages access and account over another client, and three parts more:
//
//   - the connector, which finds a way in that leads to the right cluster,
//   - the renewer, which is Latchkey's own account there,
//   - the teardown, which leaves nothing there or says what is left.
//
// Decide says which of them acts.
package remote

import (
	"cmp"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/capability"
	"github.com/latchkey-dev/latchkey/internal/capability/access"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/issuer/satoken"
	"github.com/latchkey-dev/latchkey/internal/kube/platform"
	"github.com/latchkey-dev/latchkey/internal/settings/duration"
)

// Name is the capability's. It has records and a queue of its own, so that no other cluster can delay this one's credentials.
const Name v1alpha1.Capability = "remote-access"

// Capability is access to another cluster.
var Capability = capability.Descriptor{
	Name: Name, Kind: access.Kind, Hook: hook,
	Tokens: &capability.Tokens{
		Sources:   accesses,
		Asks:      func(object *unstructured.Unstructured) bool { return access.ObjectOf(object).Spec.Target != nil },
		Outputs:   access.Outputs,
		Label:     string(access.Name),
		Records:   record.ForRemote,
		Lifetimes: access.Lifetimes,
		Guard:     &access.Guarded,
		// The renewers stay, so that Latchkey can return to its targets.
		OutlivesDisabling: func(id record.ID, moduleNamespace string) bool { return id == RenewerID(id.Source, moduleNamespace) },
		Try:               try,
		Describe:          describe,
		Plugin:            capability.Plugin{Tracer: tracer{}, Ended: access.Ended, EndsAt: access.EndsAt, RevocationDone: revocationDone, PurgeRemote: purge},
	},
}

func describe(object *unstructured.Unstructured, claims satoken.Claims, on platform.Platform) capability.Description {
	description, remote := access.Describe(object, claims, on), access.ObjectOf(object)
	for i := range description.Rights {
		description.Rights[i] += ", at the target in Secret " + access.KubeconfigPlace(*remote.Spec.Target).String()
	}
	description.Target = describeTarget(remote.Status.Target)
	return description
}

func describeTarget(status *v1alpha1.TargetStatus) *capability.TargetDescription {
	if status == nil {
		return nil
	}
	view := &capability.TargetDescription{Server: cmp.Or(status.Server, "not reached yet")}
	if r := status.Renewer; r != nil && r.IssuedAt != nil && r.RenewAt != nil && r.ExpiresAt != nil {
		view.RenewerLifetime, view.RenewerExpiresAt = duration.Format(r.ExpiresAt.Sub(r.IssuedAt.Time)), r.ExpiresAt.UTC()
		view.SurvivesOutage = duration.Format(r.ExpiresAt.Sub(r.RenewAt.Time).Truncate(time.Minute))
	}
	return view
}

// revocationDone goes by the status, since no output shows the renewer.
func revocationDone(object *unstructured.Unstructured, value string) bool {
	target := access.ObjectOf(object).Status.Target
	// Someone else may have revoked since.
	latest := cmp.Or(object.GetAnnotations()[v1alpha1.AnnotationRevoke], value)
	return target == nil || target.LastHandledRevoke == latest || target.LastHandledRevoke == value
}
