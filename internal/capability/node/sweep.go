package node

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/engine/batch"
	"github.com/latchkey-dev/latchkey/internal/engine/credential"
	"github.com/latchkey-dev/latchkey/internal/issuer/bootstrap"
	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/report/reason"
)

// sweep returns the tokens that have expired, and a job to delete each one that
// no record vouches for: restored, left by a crash, or with an edited expiry.
func sweep(view *credential.View, tokens []bootstrap.Token) (expired []bootstrap.Token, jobs []batch.Job) {
	for _, token := range tokens {
		switch {
		case token.Expired(view.Now):
			expired = append(expired, token)
		case !token.ListedIn(view.Record(Credential(token.Source, view.Namespace)).Record):
			jobs = append(jobs, batch.Job{Priority: batch.Revocation, Do: func(ctx context.Context) {
				if err := removeIfUnlisted(ctx, token, view); err != nil {
					view.Log.Warn("could not delete a bootstrap token, and will try again", "id", token.ID, "error", err)
				}
			}})
		}
	}
	return expired, jobs
}

func removeIfUnlisted(ctx context.Context, token bootstrap.Token, view *credential.View) error {
	// The token is read first: whatever listed it did so before it was made.
	object, err := bootstrap.Find(ctx, view.API, token.ID)
	if object == nil || object.UID != token.UID {
		return err
	}
	rec, err := credential.FindRecord(ctx, view.API, view.Store, view.RecordPlace(Credential(token.Source, view.Namespace)))
	if err != nil || (rec != nil && token.ListedIn(rec.Record)) {
		return err
	}
	if err := kube.Destroy(ctx, view.API, object); err != nil {
		return err
	}
	what := reason.Revoked.Note("deleted bootstrap token %s, which the record of NodeGroup %q does not list with this expiry", token.ID, token.Source)
	if token.ExpiresAt.IsZero() {
		what = reason.TokenMalformed.Note("deleted bootstrap token %s of NodeGroup %q, whose expiration is not an RFC 3339 time: "+
			"set lifetimes with the group's %s annotation, not in the token", token.ID, token.Source, v1alpha1.AnnotationTTL)
	}
	view.Events.Emit(ctx, corev1.ObjectReference{APIVersion: "v1", Kind: "Secret", Namespace: object.Namespace, Name: object.Name, UID: object.UID}, what)
	return nil
}
