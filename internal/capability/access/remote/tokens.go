package remote

import (
	"cmp"
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/engine/account"
	"github.com/latchkey-dev/latchkey/internal/engine/credential"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/engine/rotation"
	"github.com/latchkey-dev/latchkey/internal/issuer/satoken"
	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/kube/secret"
	"github.com/latchkey-dev/latchkey/internal/report/reason"
)

func (t *reconciler) unconnected() *reason.Problem {
	return cmp.Or(t.Ledger.Failure.Problem, reason.Pending.Because("waiting for a connection to the target"))
}

// issuer makes tokens in the target, each bound to an anchor there.
type issuer struct {
	target  *reconciler
	account account.ID
	// server is the output's, and content the request's.
	server, content string
}

func (issuer) Reserve(context.Context, *record.Record, rotation.Terms, time.Time) error { return nil }

func (i issuer) Issue(ctx context.Context, rec record.Stored, now time.Time, ttl time.Duration) (credential.Token, error) {
	conn := i.target.conn
	if conn == nil {
		return credential.Token{}, i.target.unconnected()
	}
	bound := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: i.account.Namespace, Name: anchorName(rec.UID)}}
	rec.Source.Mark(&bound.ObjectMeta)
	// Reading first spares a renewal the target's webhooks.
	err := conn.Get(ctx, client.ObjectKeyFromObject(bound), bound)
	if apierrors.IsNotFound(err) {
		err = conn.Create(ctx, bound)
	}
	var token credential.Token
	if err == nil {
		token, err = satoken.Issuer{API: conn, Account: i.account}.Mint(ctx, bound.Name, bound.UID, now, ttl)
	}
	if err != nil {
		return token, conn.explain(err)
	}
	return token, credential.AwaitAccepted(func() error { return i.try(ctx, token.Value) })
}

// Verify leaves alone a token that is about to be replaced, which may have been made at another address.
func (i issuer) Verify(ctx context.Context, rec record.Stored, token secret.Value) error {
	if rec.State.Content != i.content {
		return nil
	}
	return i.try(ctx, token)
}

// try needs no credential of Latchkey's, so the outputs are still tried while it is locked out.
func (i issuer) try(ctx context.Context, token secret.Value) error {
	t, known := i.target, i.target.Ledger.Remote
	var err error
	switch problem := t.Ledger.Failure.Problem; {
	case t.conn != nil:
		err = t.conn.Login(ctx, token)
	case known.Server == "" || (disconnects(problem) && problem.Reason != reason.Unauthorized):
		return nil
	default:
		err = tryPinned(ctx, t.API, t.Connect, t.Namespace, t.Ledger, token)
	}
	direct, isDirect := directEndpoint(known, i.server)
	if apierrors.IsUnauthorized(err) && isDirect && i.server != v1alpha1.ServerInCluster {
		if err = tryAt(ctx, t.Connect, direct, token); explainTransport(err) != nil {
			return reason.IssueFailed.Because("the proxy before the target takes only its own tokens, and at %s none can be tried: %s",
				direct.Server, explainTransport(err).Message)
		}
	} else if apierrors.IsUnauthorized(err) && known.OwnCA != "" {
		return reason.TokenRejected.Because("%s is a proxy, and does not accept the target's token. If it takes only its own, as Rancher's does, "+
			"set each output's server to the API server's direct address. For selfRenew, the kubeconfig must have that address", known.Server)
	}
	if apierrors.IsUnauthorized(err) {
		return satoken.Rejected(i.account.Place)
	}
	return asError((&connection{token: token}).explain(err))
}

// revoke kills an output's tokens, or fails. The renewer's are left to the sweep, which waits until their successor is stored.
func (t *reconciler) revoke(ctx context.Context, rec record.Stored) error {
	known := t.Ledger.Remote
	switch {
	case !rec.State.Live:
		return nil
	case rec.Secret == t.renewerID().Secret, abandoned(t.Ledger) != nil:
		return credential.ErrUnconfirmed
	case known.Closed:
		return nil
	case t.conn == nil, known.Swept != t.inUse:
		// Without a sweep, tokens may still be bound to the anchor of an earlier record.
		return t.unconnected()
	}
	bound, err := kube.Find[corev1.Secret](ctx, t.conn, known.Namespace, anchorName(rec.UID))
	if bound != nil {
		err = kube.Destroy(ctx, t.conn, bound)
	}
	return asError(t.conn.explain(err))
}
