// Package remote serves a ClusterAccess whose account is in another cluster. That is the
// work of the packages access and account over another client, and three parts more:
//
//   - the connector, which finds a way in that leads to the right cluster,
//   - the renewer, which is Latchkey's own account there,
//   - the teardown, which leaves nothing there or says what is left.
//
// Decide says which of them acts. The package imports the client, and no SDK.
package remote

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/capability/access"
	"github.com/latchkey-dev/latchkey/internal/engine/account"
	"github.com/latchkey-dev/latchkey/internal/engine/credential"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/engine/rotation"
	"github.com/latchkey-dev/latchkey/internal/kube"
)

// Target is one source's remote cluster, for one turn.
type Target struct {
	// Run has only this source's records.
	*credential.Run
	Connect kube.Connector
	// Access has only a Source if the object is gone.
	Access access.Access
	Object Object
	// Renewer is the terms of Latchkey's own credential there.
	Renewer rotation.Request
	// Ledger is the snapshot's, until a visit reads it live.
	Ledger record.Ledger
	// Reread reads the object live.
	Reread func(context.Context) (Object, error)

	// given is the user's Secret, and link is set once a visit has connected.
	given *corev1.Secret
	link  *link
	// newKubeconfig is true if that Secret has changed since the ledger's last visit.
	newKubeconfig bool
	// inUse is the digest of the credentials that the visit found.
	inUse string
	// refused is true if the visit found that one of Latchkey's ways in no longer works.
	refused bool
	// purging is true if a person waits for the outcome, and nothing is to be waited for.
	purging bool
}

// Object is a ClusterAccess, as far as its Access does not describe it.
type Object struct {
	Generation int64
	Spec       v1alpha1.ClusterAccessSpec
	Status     v1alpha1.ClusterAccessStatus
	// Digest is that of the spec, admitted or not. Wish also covers what can be asked by annotation.
	Digest, Wish string
	// Deleted is true if it is gone or going, and Held if it has the finalizer.
	Deleted, Held bool
	// Abandoned says not to wait for the target.
	Abandoned bool
}

func (t *Target) layout() layout { return layout{t.Access.Source, t.Ledger.Target.Namespace} }

func (t *Target) renewerID() record.ID { return RenewerID(t.Access.Source, t.Namespace) }

// spec is the last one that was admitted. It is zero if none is known.
func (t *Target) spec() v1alpha1.Target {
	if known := t.Ledger.Target.Spec; t.Access.Admitted == "" || (known != nil && t.lifecycle() == Gone) {
		return ptr.Deref(known, v1alpha1.Target{})
	}
	return *t.Access.Spec.Target
}

// plan is what the outputs need in the target.
func (t *Target) plan() account.Plan {
	at := t.layout()
	if t.lifecycle() != Wanted || t.Ledger.Target.Closed {
		return account.Plan{Source: t.Ledger.Source, Account: at.account().Place}
	}
	plan := t.Access.Plan(t.Run, at.account().Place)
	for i := range plan.Objects {
		plan.Objects[i].Owner = at.own()
	}
	return plan
}

func (t *Target) disconnect() {
	if t.link != nil {
		t.link.Close()
	}
}
