// Package invitation has what a ClusterInvitation means: its rights, its
// deadline, and the values that Fleet's agent takes. It imports no SDK.
package invitation

import (
	"cmp"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/engine/account"
	"github.com/latchkey-dev/latchkey/internal/engine/admission"
	"github.com/latchkey-dev/latchkey/internal/engine/credential"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/engine/rotation"
	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/kube/cluster"
	"github.com/latchkey-dev/latchkey/internal/kube/naming"
	"github.com/latchkey-dev/latchkey/internal/kube/platform"
	"github.com/latchkey-dev/latchkey/internal/report/reason"
	"github.com/latchkey-dev/latchkey/internal/settings"
	"github.com/latchkey-dev/latchkey/internal/settings/duration"
)

// Guarded is ClusterInvitation as a kind with an admission policy.
var Guarded = admission.Guarded{Kind: "ClusterInvitation", Probe: func(on platform.Platform) (client.Object, error) {
	return &v1alpha1.ClusterInvitation{ObjectMeta: metav1.ObjectMeta{Namespace: on.Namespace}}, nil
}}

// Credential identifies the credential of an invitation.
func Credential(source record.Source) record.ID {
	return record.ID{Capability: v1alpha1.CapabilityInvitation, Source: source, Secret: record.Place{Namespace: source.Namespace, Name: source.Name}}
}

// Stored is an invitation as a snapshot keeps it.
type Stored struct {
	ResourceVersion string
	Generation      int64
	Start, Deadline time.Time
	Spec            v1alpha1.ClusterInvitationSpec
	// StartNoted is true once the annotation has the start.
	StartNoted bool
	Status     v1alpha1.ClusterInvitationStatus
}

// StoredOf works out an invitation's times. A restore gives it a new creation
// time and keeps the annotation, so the earlier of the two is the start.
func StoredOf(object *v1alpha1.ClusterInvitation) Stored {
	stored := Stored{
		ResourceVersion: object.ResourceVersion, Generation: object.Generation,
		Start: object.CreationTimestamp.UTC(), Spec: object.Spec, Status: object.Status,
	}
	if noted, err := time.Parse(time.RFC3339, object.Annotations[v1alpha1.AnnotationStartedAt]); err == nil && !noted.After(stored.Start) {
		stored.Start, stored.StartNoted = rotation.Storable(noted), true
	}
	// maxTTL limits each token, and not the invitation.
	if ttl, err := duration.Parse(string(object.Spec.TTL)); err == nil {
		stored.Deadline = stored.Start.Add(ttl).Truncate(time.Second)
	}
	return stored
}

// Fleet is what all of one run's invitations share.
type Fleet struct {
	Settings settings.Invitations
	// SettingsInvalid keeps the rights to answers as they are.
	SettingsInvalid bool
	// Kind is the version of ClusterRegistration that is served, or empty.
	Kind schema.GroupVersionKind
	// Answering is true if the namespace for answers exists.
	Answering bool
	Guests    GuestList

	Endpoint  cluster.Endpoint
	NoAddress *reason.Problem
}

// Invitation is one ClusterInvitation in one run.
type Invitation struct {
	Stored
	Source record.Source
	Terms  rotation.Request
	// Admitted is the digest of the spec if that may be served.
	Admitted string
	// Account is where the account and its rights stand, once the run has seen to them.
	Account account.Result

	fleet  *Fleet
	guests []Guest
}

// Invite adds to a source's terms what is particular to an invitation.
func (f *Fleet) Invite(source record.Source, stored Stored, terms rotation.Request, admitted string) Invitation {
	if !stored.StartNoted {
		terms.Hold = cmp.Or(terms.Hold, reason.Pending.Because("the start is being noted in annotation %s", v1alpha1.AnnotationStartedAt))
	}
	if f.Kind.Empty() {
		terms.Hold = cmp.Or(terms.Hold, reason.FleetNotInstalled.Because("CRD %s is not served: install Fleet", kube.ClusterRegistration.CRD))
	}
	terms.Hold, terms.Deadline = cmp.Or(terms.Hold, f.NoAddress), stored.Deadline
	terms.Content = naming.Digest(f.Endpoint.Digest(), f.Settings.SystemRegistrationNamespace, f.Settings.SystemNamespace)
	return Invitation{Stored: stored, Source: source, Terms: terms, Admitted: admitted, fleet: f, guests: f.Guests.of(source, terms.CreatedAt)}
}

// Request is the invitation's credential.
func (i Invitation) Request(run *credential.Run, issuer credential.Issuer) credential.Request {
	req := credential.Request{
		ID:      Credential(i.Source),
		Request: i.Terms,
		Issuer:  issuer,
		Format:  Format{Source: i.Source, Endpoint: i.fleet.Endpoint, Settings: i.fleet.Settings},
	}
	i.Account.Equip(&req, run.Record(req.ID).State, nil)
	return req
}
