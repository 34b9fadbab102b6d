package invitation

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/engine/batch"
	"github.com/latchkey-dev/latchkey/internal/engine/credential"
	"github.com/latchkey-dev/latchkey/internal/engine/rotation"
	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/report/condition"
	"github.com/latchkey-dev/latchkey/internal/report/reason"
	"github.com/latchkey-dev/latchkey/internal/report/status"
)

// write changes the invitation itself. It fails if that has changed since the
// snapshot, so an invitation whose ttl was just extended is not deleted.
type write func(context.Context, client.Client, *v1alpha1.ClusterInvitation) error

// Advance is the one change that the invitation itself needs next, if any.
func (i Invitation) Advance(ctx context.Context, view *credential.View, token credential.Status) []batch.Job {
	next := i.nextWrite(view.Now, token)
	if next == nil {
		view.Skipped(ctx, i.Source, "its status is up to date, or would be about an earlier spec")
		return nil
	}
	return []batch.Job{{Tenant: i.Source.Namespace, Do: func(ctx context.Context) {
		object := &v1alpha1.ClusterInvitation{ObjectMeta: metav1.ObjectMeta{Namespace: i.Source.Namespace, Name: i.Source.Name, ResourceVersion: i.ResourceVersion}}
		if err := next(ctx, view.API, object); client.IgnoreNotFound(err) != nil && !kube.Stale(err) {
			view.Events.EmitOnce(ctx, i.Source.Reference(), reason.IssueFailed.Because("cannot write the invitation: %v", err))
		}
	}}}
}

func (s Stored) ended(now time.Time) bool { return !s.Deadline.IsZero() && !now.Before(s.Deadline) }

func (i Invitation) nextWrite(now time.Time, token credential.Status) write {
	switch {
	case i.ended(now) && !i.Tracked && !i.Desired.Stops.Is(rotation.TurnedOff):
		return end
	case !i.StartNoted:
		return i.noteStart
	case i.Account.Outdated || token.Outdated:
		return nil
	}
	next := i.status(now, token)
	if equality.Semantic.DeepEqual(next, i.Status) {
		return nil
	}
	return func(ctx context.Context, api client.Client, _ *v1alpha1.ClusterInvitation) error {
		unchanged := i.Source.Reference()
		unchanged.ResourceVersion = i.ResourceVersion
		return status.Write(ctx, status.Through(api), unchanged, i.Status, next)
	}
}

func end(ctx context.Context, api client.Client, object *v1alpha1.ClusterInvitation) error {
	return api.Delete(ctx, object, client.Preconditions{ResourceVersion: &object.ResourceVersion})
}

func (i Invitation) noteStart(ctx context.Context, api client.Client, object *v1alpha1.ClusterInvitation) error {
	patch := client.MergeFromWithOptions(object.DeepCopy(), client.MergeFromWithOptimisticLock{})
	object.Annotations = map[string]string{v1alpha1.AnnotationStartedAt: i.Start.Format(time.RFC3339)}
	return api.Patch(ctx, object, patch)
}

func (i Invitation) status(now time.Time, token credential.Status) v1alpha1.ClusterInvitationStatus {
	conditions := condition.From(i.Status.Conditions, i.Generation, now)
	readiness := credential.Readiness{Held: i.Desired.Holds.First(), Rights: i.Account.Problem, Credentials: []credential.Status{token}}
	conditions.Report(v1alpha1.ConditionReady, readiness.Problem(), "the Secret has a token that works")
	status := v1alpha1.ClusterInvitationStatus{
		ObservedGeneration: i.Generation, Conditions: conditions.Conditions,
		StartedAt: condition.Time(i.Start.Truncate(time.Second)), ExpiresAt: condition.Time(i.Deadline),
	}
	for _, registration := range i.registrations {
		status.Registrations = append(status.Registrations, registration.Name)
	}
	if token.Ready {
		status.SecretName = i.Source.Name
	}
	return status
}
