package remote

import (
	"cmp"
	"context"
	"errors"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/access"
	"github.com/latchkey-dev/latchkey/internal/account"
	"github.com/latchkey-dev/latchkey/internal/credential"
	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/kubeconfig"
	"github.com/latchkey-dev/latchkey/internal/naming"
	"github.com/latchkey-dev/latchkey/internal/reason"
	"github.com/latchkey-dev/latchkey/internal/record"
	"github.com/latchkey-dev/latchkey/internal/satoken"
)

const (
	// The renewer takes these two names in turn, so that a revocation can make
	// the next account before it deletes the one that it is using.
	renewerA, renewerB = "renewer-a", "renewer-b"
	renewerKey         = "value"
)

// infrastructure reports whether an object serves Latchkey and not the outputs.
func infrastructure(ref record.Ref) bool {
	return ref.Kind == account.Namespace || strings.HasPrefix(ref.Name, keeperPrefix) || isRenewer(ref)
}

func isRenewer(ref record.Ref) bool {
	return ref.Kind == account.ServiceAccount && ref.Name != accountName
}

// RenewerID identifies Latchkey's own credential in a source's target.
func RenewerID(source record.Source, moduleNamespace string) record.ID {
	name := naming.Unique("latchkey-renewer-"+source.Name, source.String())
	return record.ID{Capability: v1alpha1.CapabilityRemote, Source: source, Secret: record.Place{Namespace: moduleNamespace, Name: name}}
}

func (t *Target) renewerID() record.ID { return RenewerID(t.Access.Source, t.Namespace) }

func (t *Target) renewerRequest() credential.Request {
	endpoint, digest, _ := t.address(v1alpha1.ServerExternal)
	own := t.Ledger.Find(account.NewAccount(t.place(t.Ledger.Target.Renewer)).Ref)
	req := credential.Request{
		ID:      t.renewerID(),
		Request: t.Renewer,
		Issuer:  issuer{t, satoken.Account{Place: own.Place, UID: own.UID}},
		Format:  access.Format{Name: "renewer", Output: v1alpha1.Output{Key: renewerKey}, Endpoint: endpoint},
	}
	req.Identity, req.Content = string(own.UID), digest
	if own.UID == "" {
		req.Hold = cmp.Or(req.Hold, t.Ledger.Failure.Problem, reason.Pending.Because("the renewer's account is being made"))
	}
	return req
}

func (t *Target) storedRenewer(ctx context.Context) (kubeconfig.Login, error) {
	stored, err := kube.Find[corev1.Secret](ctx, t.API, t.Namespace, t.renewerID().Secret.Name)
	if err != nil {
		return kubeconfig.Login{}, err
	}
	if stored == nil {
		return kubeconfig.Login{}, errNoRenewer
	}
	login, err := kubeconfig.Read(stored.Data[renewerKey], "")
	if err != nil {
		return login, errNoRenewer
	}
	return login, nil
}

var errNoRenewer = errors.New("no renewer is stored")

// storedClaims says which account and anchor the stored renewer depends on. They are empty if none is stored.
func (t *Target) storedClaims(ctx context.Context) (satoken.Claims, error) {
	login, err := t.storedRenewer(ctx)
	if err != nil && !errors.Is(err, errNoRenewer) {
		return satoken.Claims{}, err
	}
	claims, _ := satoken.ReadClaims(login.Token)
	return claims, nil
}

// equipRenewer makes the renewer's account, a new one if the source was
// revoked, and with the user's kubeconfig its rights.
func (t *Target) equipRenewer(ctx context.Context, book *account.Book) error {
	// Turning selfRenew off takes the user's kubeconfig, or Latchkey would lock itself out.
	if !t.spec().SelfRenew && !t.link.byRenewer {
		book.Target.Renewer = ""
		return book.Remove(ctx, t.link, isRenewer)
	}
	if epoch := naming.Digest(string(t.Access.Source.UID), book.Revoke); epoch != book.Target.RenewerFor || book.Target.Renewer == "" {
		inUse, err := t.storedClaims(ctx)
		if err != nil {
			return err
		}
		next := renewerA
		if inUse.Kubernetes.Account.Name == renewerA {
			next = renewerB
		}
		if err := book.Delete(ctx, t.link, account.NewAccount(t.place(next)).Ref); err != nil {
			return err
		}
		book.Target.Renewer, book.Target.RenewerFor = next, epoch
	}
	objects := []account.Object{account.NewAccount(t.place(book.Target.Renewer))}
	if !t.link.byRenewer && t.Access.Admitted != "" {
		objects = append(objects, t.keepers()...)
	}
	return book.Make(ctx, t.link, objects)
}
