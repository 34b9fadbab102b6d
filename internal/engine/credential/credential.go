// Package credential carries out rotation's decisions: it keeps records,
// publishes Secrets and reports, in the same way for every capability. It
// imports the client, and no SDK, issuer or format.
package credential

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"

	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/engine/rotation"
	"github.com/latchkey-dev/latchkey/internal/kube/secret"
	"github.com/latchkey-dev/latchkey/internal/report/reason"
)

// Request is one credential that a source asks for.
type Request struct {
	record.ID
	rotation.Desired
	Issuer Issuer
	Format Format
	// Labels and Annotations go on the published Secret, beside the standard ones.
	Labels, Annotations map[string]string
	// Unpublish is for a request that is stopped. It deletes the Secret once the tokens are dead, and keeps the record.
	Unpublish bool
	// Notice is trouble that does not stop tokens from being issued.
	Notice *reason.Problem
	// Upstream is kept in the record. Its problem is reported once, and stops nothing.
	Upstream record.Upstream
	// Pin, if set, is kept in the record too.
	Pin record.Pin
	// Absent is set if Stop is for an object that a snapshot lacks. Nothing is
	// done unless it confirms that with a live read.
	Absent func(context.Context) bool
	// Carry is set if the next Secret takes something over from the last. Once that
	// has been read live, it gives the Format and the Content in place of the request's.
	Carry func(Last) (Format, string)
}

// Last is a credential's Secret as it is now.
type Last struct {
	// Data is nil if there is no Secret, or it is not Latchkey's.
	Data map[string][]byte
	// Intact is true if it is as Latchkey wrote it, and Content is what it was written for.
	Intact  bool
	Content string
}

// Token is a newly made credential, with the times that the server granted.
type Token struct {
	// Name, if set, tells this token from others in an Event. It is public.
	Name      string
	Value     secret.Value
	IssuedAt  time.Time
	ExpiresAt time.Time
}

// Issuer makes one sort of token.
type Issuer interface {
	// Reserve makes room for what Issue is about to create, and notes that in a record before it is stored.
	Reserve(ctx context.Context, rec *record.Record, terms rotation.Terms, now time.Time) error
	// Issue makes a token that works by the time it is returned.
	Issue(ctx context.Context, stored record.Stored, now time.Time, ttl time.Duration) (Token, error)
	// Verify tries a token. The error has the reason TokenRejected if the server
	// refused it. Any other error is no verdict.
	Verify(ctx context.Context, stored record.Stored, token secret.Value) error
}

// AwaitAccepted tries a new token for two seconds, while it is rejected.
// Authenticators read from informers, which lag a little.
func AwaitAccepted(verify func() error) error {
	return retry.OnError(wait.Backoff{Duration: 2 * time.Millisecond, Factor: 2, Steps: 11}, reason.TokenRejected.In, verify)
}

// Format is what a published Secret looks like.
type Format interface {
	Type() corev1.SecretType
	Render(ctx context.Context, token secret.Value) (map[string][]byte, error)
	// Token finds the token again in what Render returned.
	Token(data map[string][]byte) (secret.Value, error)
}

// SecretMeta is what a snapshot knows of a published Secret. It has no data: a
// new resourceVersion is the cue to read the Secret and compare.
type SecretMeta struct {
	record.Place
	UID             types.UID
	ResourceVersion string
	CreatedAt       time.Time
}

// MetaOf reads a published Secret's metadata.
func MetaOf(object metav1.Object) SecretMeta {
	return SecretMeta{record.PlaceOf(object), object.GetUID(), object.GetResourceVersion(), object.GetCreationTimestamp().UTC()}
}
