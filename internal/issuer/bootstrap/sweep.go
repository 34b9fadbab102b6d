package bootstrap

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/engine/batch"
	"github.com/latchkey-dev/latchkey/internal/engine/credential"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/report/reason"
)

// Sighting is the public part of one of Latchkey's tokens.
type Sighting struct {
	ID        string
	UID       types.UID
	NodeGroup string
	CreatedAt time.Time
	// ExpiresAt is zero if the expiry is missing or malformed.
	ExpiresAt time.Time
}

// Sight reads a Secret that has Latchkey's labels. It returns false for one
// that is no bootstrap token, such as a copy under another name.
func Sight(object *corev1.Secret) (Sighting, bool) {
	id, named := strings.CutPrefix(object.Name, namePrefix)
	if !named || string(object.Data[KeyID]) != id || object.Type != corev1.SecretTypeBootstrapToken {
		return Sighting{}, false
	}
	source, _ := record.ParseMark(object)
	group := cmp.Or(source.Name, object.Labels[v1alpha1.LabelNodeGroup])
	expiresAt, _ := time.Parse(time.RFC3339, string(object.Data[KeyExpiration]))
	return Sighting{ID: id, UID: object.UID, NodeGroup: group, CreatedAt: object.CreationTimestamp.UTC(), ExpiresAt: expiresAt.UTC()}, true
}

func (s Sighting) credential(moduleNamespace string) record.ID {
	return Credential(record.Source{Kind: kube.NodeGroup.Kind, Name: s.NodeGroup}, moduleNamespace)
}

// Expired is false for a token with no expiry that can be read.
func (s Sighting) Expired(now time.Time) bool {
	return !s.ExpiresAt.IsZero() && !now.Before(s.ExpiresAt)
}

// Find reads a token live. It is zero if there is none with this ID.
func Find(ctx context.Context, api client.Reader, id string) (Sighting, error) {
	object, err := kube.Find[corev1.Secret](ctx, api, metav1.NamespaceSystem, SecretName(id))
	if object == nil {
		return Sighting{}, err
	}
	token, _ := Sight(object)
	return token, nil
}

// ListedIn reports whether a record has the token, with this expiry.
func (s Sighting) ListedIn(rec record.Record) bool {
	return slices.ContainsFunc(rec.Tokens, func(t record.Token) bool { return t.ID == s.ID && t.ExpiresAt.Equal(s.ExpiresAt) })
}

// Sweep returns the tokens that have expired, and a job to delete each one that
// no record vouches for: restored, left by a crash, or with an edited expiry.
func Sweep(run *credential.Run, tokens []Sighting) (expired []Sighting, jobs []batch.Job) {
	for _, token := range tokens {
		switch {
		case token.Expired(run.Now):
			expired = append(expired, token)
		case !token.ListedIn(run.Record(token.credential(run.Namespace)).Record):
			jobs = append(jobs, batch.Job{Priority: batch.Revocation, Do: func(ctx context.Context) {
				if err := token.removeIfUnlisted(ctx, run); err != nil {
					run.Log.Warn("could not delete a bootstrap token, and will try again", "id", token.ID, "error", err)
				}
			}})
		}
	}
	return expired, jobs
}

func (s Sighting) removeIfUnlisted(ctx context.Context, run *credential.Run) error {
	// The token is read first: whatever listed it did so before it was made.
	object, err := kube.Find[corev1.Secret](ctx, run.API, metav1.NamespaceSystem, SecretName(s.ID))
	if err != nil || object == nil || object.UID != s.UID {
		return err
	}
	stored, err := kube.Find[corev1.Secret](ctx, run.API, run.Namespace, s.credential(run.Namespace).RecordName())
	if err != nil {
		return err
	}
	if stored != nil {
		if rec, believed := record.Believed(stored, stored.Type, run.Namespace); believed && s.ListedIn(rec) {
			return nil
		}
	}
	if err := kube.Destroy(ctx, run.API, object); err != nil {
		return err
	}
	what := reason.Revoked.Because("deleted bootstrap token %s, which the record of NodeGroup %q does not list with this expiry", s.ID, s.NodeGroup)
	if s.ExpiresAt.IsZero() {
		what = reason.TokenMalformed.Because("deleted bootstrap token %s of NodeGroup %q, whose expiration is not an RFC 3339 time: "+
			"set lifetimes with the group's %s annotation, not in the token", s.ID, s.NodeGroup, v1alpha1.AnnotationTTL)
	}
	run.Events.Emit(ctx, corev1.ObjectReference{APIVersion: "v1", Kind: "Secret", Namespace: object.Namespace, Name: object.Name, UID: object.UID}, what)
	return nil
}

// Suspect returns a test for records whose newest token is not among these.
func Suspect(tokens []Sighting) func(record.Record) bool {
	present := make(map[string]bool, len(tokens))
	for _, token := range tokens {
		present[token.ID] = true
	}
	return func(rec record.Record) bool { return len(rec.Tokens) > 0 && !present[rec.Tokens[len(rec.Tokens)-1].ID] }
}
