// Package remote serves a ClusterAccess whose account is in another cluster.
// Nothing there can be watched, so a target is visited when there is work for
// it, and once in each verifyInterval. It imports the client, and no SDK.
package remote

import (
	"cmp"
	"context"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/access"
	"github.com/latchkey-dev/latchkey/internal/account"
	"github.com/latchkey-dev/latchkey/internal/credential"
	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/record"
	"github.com/latchkey-dev/latchkey/internal/rotation"
)

const (
	// namespacePrefix starts the name of each source's own namespace in the target.
	namespacePrefix = "latchkey-"
	// accountName is the account of the outputs, in that namespace.
	accountName = "access"
)

// Target is one source's remote cluster, in one run.
type Target struct {
	*credential.Run
	Connect kube.Connector
	// Access has only a Source if nothing but the ledger is left.
	Access access.Access
	// Renewer is the terms of Latchkey's own credential there.
	Renewer rotation.Request
	// Ledger is the snapshot's, until a visit reads it live.
	Ledger record.Ledger
	// Anchors are the snapshot's records of this source.
	Anchors []credential.Anchor
	// Deleted is true if the source is gone or going. Abandoned says not to wait for the target.
	Deleted, Abandoned bool
	// Held is true if the source has the finalizer.
	Held bool
	// Confirm reads the source live, and reports whether Deleted is right.
	Confirm func(context.Context) (bool, error)

	link *link
}

// Disconnect ends the run's connection, if there is one.
func (t *Target) Disconnect() {
	if t.link != nil {
		t.link.Close()
	}
}

// closing is true if what the ledger lists is to be removed. That is also so
// when a new source of the same name leads elsewhere.
func (t *Target) closing() bool {
	known := t.Ledger.Target
	return t.Deleted || known.Closed || (known.Spec != nil && known.Spec.KubeconfigSecretRef != t.Access.Spec.Target.KubeconfigSecretRef)
}

func (t *Target) spec() v1alpha1.Target {
	if t.closing() || t.Access.Admitted == "" {
		return *t.Ledger.Target.Spec
	}
	return *t.Access.Spec.Target
}

func (t *Target) openBook(ctx context.Context) (*account.Book, error) {
	return account.Open(ctx, t.API, t.Namespace, v1alpha1.CapabilityRemote, t.Access.Source)
}

func (t *Target) place(name string) record.Place {
	return record.Place{Namespace: t.Ledger.Target.Namespace, Name: name}
}

func (t *Target) plan() account.Plan {
	if t.closing() {
		return account.Plan{Source: t.Ledger.Source, Account: t.place(accountName)}
	}
	plan := t.Access.Plan(t.Run, t.place(accountName))
	for i := range plan.Objects {
		plan.Objects[i].Owner = t.namespace().Ref
	}
	return plan
}

// namespace owns all else in the target, so that deleting it finishes any clean-up.
func (t *Target) namespace() account.Object {
	return account.Object{Ref: record.Ref{Kind: account.Namespace, Place: record.Place{Name: t.Ledger.Target.Namespace}}}
}

// Requests are the credentials of the outputs, and then of the renewer if there is one.
func (t *Target) Requests() []credential.Request {
	if t.closing() {
		return nil
	}
	plan, a := t.plan(), &t.Access
	a.Account = plan.Result(t.Ledger, plan.Digest())
	a.Account.Outdated = a.Account.Outdated && (a.Admitted != "" || t.Ledger.Target.Spec != nil)
	requests := a.Requests(t.Run, issuer{t, a.Account.Account}, t.address)
	if t.Ledger.Target.Renewer != "" {
		requests = append(requests, t.renewerRequest())
	}
	if t.Ledger.Target.Down {
		for i := range requests {
			requests[i].Hold = cmp.Or(requests[i].Hold, t.Ledger.Failure.Problem)
		}
	}
	return requests
}
