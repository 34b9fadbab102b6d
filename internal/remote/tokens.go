package remote

import (
	"cmp"
	"context"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/account"
	"github.com/latchkey-dev/latchkey/internal/cluster"
	"github.com/latchkey-dev/latchkey/internal/credential"
	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/reason"
	"github.com/latchkey-dev/latchkey/internal/record"
	"github.com/latchkey-dev/latchkey/internal/rotation"
	"github.com/latchkey-dev/latchkey/internal/satoken"
	"github.com/latchkey-dev/latchkey/internal/secret"
)

const anchorPrefix = "anchor-"

// anchorName is the empty Secret in the target that stands in for a record.
func anchorName(recordUID types.UID) string { return anchorPrefix + string(recordUID) }

// Issued reports whether a token says that Latchkey made it in a target.
func Issued(claims satoken.Claims) bool {
	return strings.HasPrefix(claims.Kubernetes.Secret.Name, anchorPrefix) && strings.HasPrefix(claims.Kubernetes.Namespace, namespacePrefix)
}

// BoundTo reports whether a token says that it depends on this record.
func BoundTo(claims satoken.Claims, recordUID types.UID) bool {
	return claims.Kubernetes.Secret.Name == anchorName(recordUID)
}

// address knows the endpoint only during a visit, which is when tokens are issued.
func (t *Target) address(server string) (cluster.Endpoint, string, *reason.Problem) {
	var endpoint cluster.Endpoint
	if t.link != nil {
		endpoint = t.link.login.Endpoint
	}
	switch server {
	case v1alpha1.ServerExternal:
	case v1alpha1.ServerInCluster:
		endpoint = cluster.Endpoint{Server: cluster.InClusterURL, CA: endpoint.CA}
	default:
		url, _ := cluster.ParseURL(server)
		endpoint = cluster.Endpoint{Server: url, CA: endpoint.CA}
	}
	return endpoint, t.Ledger.Target.Endpoint, nil
}

func (t *Target) unlinked() *reason.Problem {
	return cmp.Or(t.Ledger.Failure.Problem, reason.Pending.Because("waiting for a connection to the target"))
}

type issuer struct {
	target  *Target
	account satoken.Account
}

func (issuer) Reserve(context.Context, *record.Record, rotation.Terms, time.Time) error { return nil }

func (i issuer) Issue(ctx context.Context, anchor credential.Anchor, now time.Time, ttl time.Duration) (credential.Token, error) {
	link := i.target.link
	if link == nil {
		return credential.Token{}, i.target.unlinked()
	}
	bound := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: i.account.Namespace, Name: anchorName(anchor.UID)}}
	anchor.Source.Mark(&bound.ObjectMeta)
	err := link.Create(ctx, bound)
	if kube.Stale(err) {
		err = link.Get(ctx, client.ObjectKeyFromObject(bound), bound)
	}
	var token credential.Token
	if err == nil {
		token, err = satoken.Issuer{API: link, Account: i.account}.IssueBound(ctx, bound.Name, bound.UID, now, ttl)
	}
	return token, link.explain(err)
}

func (i issuer) Verify(ctx context.Context, anchor credential.Anchor, token secret.Value) error {
	link := i.target.link
	if link == nil {
		return nil
	}
	return link.explain(satoken.Issuer{API: link, Account: i.account}.Verify(ctx, anchor, token))
}

// Revoke kills an output's tokens. The renewer's are left to the sweep, which
// waits until their successor is stored.
func (t *Target) Revoke(ctx context.Context, anchor credential.Anchor) error {
	if !anchor.State.Live || anchor.Secret == t.renewerID().Secret || t.Ledger.Target.Closed || t.Ledger.Find(account.NewAccount(t.place(accountName)).Ref).Kind == "" {
		return nil
	}
	if t.link == nil {
		return t.unlinked()
	}
	bound, err := kube.Find[corev1.Secret](ctx, t.link, t.Ledger.Target.Namespace, anchorName(anchor.UID))
	if bound != nil {
		err = kube.Destroy(ctx, t.link, bound)
	}
	return t.link.explain(err)
}

// Renews reports whether a credential is this target's renewer, and whether that is still needed.
func (t *Target) Renews(ctx context.Context, id record.ID) (isRenewer, needed bool, err error) {
	if id.Secret != t.renewerID().Secret {
		return false, false, nil
	}
	book, err := t.openBook(ctx)
	return true, err == nil && book.Target.Renewer != "" && !book.Target.Closed, err
}

// sweep kills the tokens that no record stands for, and the renewer's earlier
// account. It spares whatever the stored renewer depends on.
func (t *Target) sweep(ctx context.Context, book *account.Book) error {
	stored, err := t.storedClaims(ctx)
	if err != nil {
		return err
	}
	records, err := kube.ListMetadata(ctx, t.API, kube.Secret, client.InNamespace(t.Namespace), client.MatchingLabels{v1alpha1.LabelRecord: string(v1alpha1.CapabilityRemote)})
	if err != nil {
		return err
	}
	inUse := sets.New(stored.Kubernetes.Secret.Name)
	for _, rec := range records {
		inUse.Insert(anchorName(rec.UID))
	}
	anchors, err := kube.ListMetadata(ctx, t.link, kube.Secret, client.InNamespace(book.Target.Namespace))
	if err != nil {
		return err
	}
	for _, anchor := range anchors {
		if book.Source.Marked(&anchor) && !inUse.Has(anchor.Name) {
			if err := kube.Destroy(ctx, t.link, &anchor); err != nil {
				return err
			}
		}
	}
	err = book.Remove(ctx, t.link, func(ref record.Ref) bool {
		return isRenewer(ref) && ref.Name != book.Target.Renewer && ref.Name != stored.Kubernetes.Account.Name
	})
	if err == nil {
		book.Target.Swept = t.inUse()
	}
	return err
}
