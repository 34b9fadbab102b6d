package invitation

import (
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/capability"
	"github.com/latchkey-dev/latchkey/internal/engine/account"
	"github.com/latchkey-dev/latchkey/internal/engine/credential"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/engine/rotation"
	"github.com/latchkey-dev/latchkey/internal/kube/cluster"
	"github.com/latchkey-dev/latchkey/internal/kube/naming"
	"github.com/latchkey-dev/latchkey/internal/report/reason"
	"github.com/latchkey-dev/latchkey/internal/settings"
	"github.com/latchkey-dev/latchkey/internal/settings/duration"
)

// Stored is an invitation as a snapshot keeps it.
type Stored struct {
	ResourceVersion string
	Generation      int64
	Start, Deadline time.Time
	Spec            v1alpha1.ClusterInvitationSpec
	// StartNoted is true if the annotation needs no write.
	StartNoted bool
	// Tracked is true if a tool would make the invitation again, with a new start.
	Tracked bool
	Status  v1alpha1.ClusterInvitationStatus
}

// StoredOf works out an invitation's times. A restore gives it a new creation time and keeps the
// annotation, and a sync can drop the annotation and keeps the status. So the earliest of the three is the start.
func StoredOf(object *v1alpha1.ClusterInvitation) Stored {
	stored := Stored{
		ResourceVersion: object.ResourceVersion, Generation: object.Generation,
		Start: object.CreationTimestamp.UTC(), Spec: object.Spec, Status: object.Status, Tracked: tracked(object),
	}
	if shown := object.Status.StartedAt; shown != nil && shown.Time.Before(stored.Start) {
		stored.Start = rotation.Storable(shown.Time)
	}
	switch noted, err := time.Parse(time.RFC3339, object.Annotations[v1alpha1.AnnotationStartedAt]); {
	case err != nil:
	case !noted.After(stored.Start):
		stored.Start, stored.StartNoted = rotation.Storable(noted), true
	case stored.Tracked && object.Status.StartedAt != nil:
		// The later time is the manifest's, and the tool would put it back for ever.
		stored.StartNoted = true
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
	Answering     bool
	Registrations ClusterRegistrations

	Endpoint  cluster.Endpoint
	NoAddress *reason.Problem
}

// Invitation is one ClusterInvitation in one run.
type Invitation struct {
	Stored
	Source  record.Source
	Desired rotation.Desired
	// Admitted is the digest of the spec if that may be served.
	Admitted string
	// Account is where the account and its rights stand, once the run has seen to them.
	Account account.Result

	fleet         *Fleet
	registrations []ClusterRegistration
}

// Invite adds the deadline, the content and the holds that are particular to an invitation.
func (f *Fleet) Invite(source record.Source, stored Stored, desired rotation.Desired, admitted string) Invitation {
	if !stored.StartNoted {
		desired.Holds.Add(rotation.SourceUnprepared, reason.Pending.Because("the start is being noted in annotation %s", v1alpha1.AnnotationStartedAt))
	}
	if f.Kind.Empty() {
		desired.Holds.Add(rotation.NoConsumer, reason.FleetNotInstalled.Because("CRD %s is not served: install Fleet", RegistrationKind.CRD))
	}
	desired.Holds.Add(rotation.NoAddress, f.NoAddress)
	desired.Deadline = stored.Deadline
	desired.Content = naming.Digest(f.Endpoint.Digest(), f.Settings.SystemRegistrationNamespace, f.Settings.SystemNamespace)
	return Invitation{Stored: stored, Source: source, Desired: desired, Admitted: admitted, fleet: f, registrations: f.Registrations.of(source, desired.CreatedAt)}
}

// Request is the invitation's credential.
func (i Invitation) Request(p *capability.Pass) credential.Request {
	req := credential.Request{
		ID:      p.ID(i.Source),
		Desired: i.Desired,
		Issuer:  p.Issuer(i.Account.Account),
		Format:  Format{Source: i.Source, Endpoint: i.fleet.Endpoint, Settings: i.fleet.Settings},
		// The Secret of any other goes with the invitation.
		Unpublish: i.Tracked && i.ended(p.View.Now),
	}
	i.Account.Attach(&req, p.View.Record(req.ID).State, nil)
	return req
}
