package satoken

import (
	"context"
	"strings"
	"sync"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/latchkey-dev/latchkey/internal/engine/credential"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/kube/naming"
	"github.com/latchkey-dev/latchkey/internal/kube/secret"
	"github.com/latchkey-dev/latchkey/internal/report/reason"
)

// ForAudiences makes tokens for other audiences, which must never work as a login.
type ForAudiences struct {
	Issuer
	Audiences []string
	// Trials are shared by one run's issuers.
	Trials *Trials
}

// Trials remembers of each set of audiences whether it logs in. The zero value has tried none.
type Trials struct {
	mu     sync.Mutex
	logsIn map[string]bool
}

func (t *Trials) lookUp(audiences []string) (logsIn, tried bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	logsIn, tried = t.logsIn[naming.Digest(audiences...)]
	return logsIn, tried
}

func (t *Trials) note(audiences []string, logsIn bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.logsIn == nil {
		t.logsIn = map[string]bool{}
	}
	t.logsIn[naming.Digest(audiences...)] = logsIn
}

// Issue implements credential.Issuer.
func (w ForAudiences) Issue(ctx context.Context, rec record.Stored, now time.Time, ttl time.Duration) (credential.Token, error) {
	token, err := w.request(ctx, rec.RecordName(), rec.UID, w.Audiences, now, ttl)
	if err != nil {
		return token, err
	}
	// Only a cached record of the same name could make a new token fail, so
	// without one, the run's first try speaks for all of these audiences.
	if logsIn, tried := w.Trials.lookUp(w.Audiences); rec.First && tried && !logsIn {
		return token, nil
	}
	return token, credential.AwaitAccepted(func() error { return w.Verify(ctx, rec, token.Value) })
}

// Verify reviews the token first: that a dead one cannot log in would prove nothing.
func (w ForAudiences) Verify(ctx context.Context, _ record.Stored, token secret.Value) error {
	review := &authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{Token: token.Reveal(), Audiences: w.Audiences}}
	if err := w.API.Create(ctx, review); err != nil {
		return err
	}
	if !review.Status.Authenticated {
		return reason.TokenRejected.Because("the API server does not accept its own token for ServiceAccount %s: %s",
			w.Account.Place, token.Scrub(review.Status.Error))
	}

	// A tenant can forge a record for any token of theirs, so what is learned
	// here counts only for the audiences that this one really has.
	claims, _ := ReadClaims(token)
	logsIn, tried := w.Trials.lookUp(claims.Audiences)
	if !tried {
		err := w.API.Login(ctx, token)
		if err != nil && !apierrors.IsUnauthorized(err) {
			return err
		}
		logsIn = err == nil
		w.Trials.note(claims.Audiences, logsIn)
	}
	if logsIn {
		return reason.APICredential.Because("a token for %s logs in to the API server, so none is published: "+
			"choose audiences that are not among its --api-audiences", strings.Join(w.Audiences, ", "))
	}
	return nil
}
