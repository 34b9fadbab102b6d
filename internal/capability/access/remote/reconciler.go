package remote

import (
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

// reconciler does one turn's work for one source.
type reconciler struct {
	// View has only this source's records.
	*credential.View
	Connect kube.Connector
	// Access has only a Source if the object is gone.
	Access access.Access
	Object Object
	// Renewer is what is asked of Latchkey's own credential there.
	Renewer rotation.Desired
	// Ledger is the snapshot's, until an attempt reads it live.
	Ledger record.Ledger

	reread rereader

	// given is the user's Secret, and conn is set once an attempt has connected.
	given *corev1.Secret
	conn  *connection
	// newKubeconfig is true if that Secret has changed since the ledger's last attempt.
	newKubeconfig bool
	// inUse is the digest of the credentials that the attempt found.
	inUse string
	// refused is true if the attempt found that one of Latchkey's ways in no longer works.
	refused bool
	// purging is true if a person waits for the outcome, and nothing is to be waited for.
	purging bool
}

// Object is a ClusterAccess, as far as its Access does not describe it.
type Object struct {
	Generation int64
	Spec       v1alpha1.ClusterAccessSpec
	Status     v1alpha1.ClusterAccessStatus
	// Digest is that of the spec, admitted or not. Revision also covers what can be asked by annotation.
	Digest, Revision string
	// Deleted is true if it is gone or going, and HasFinalizer is about Latchkey's own.
	Deleted, HasFinalizer bool
	// Abandoned says not to wait for the target.
	Abandoned bool
}

func (t *reconciler) layout() layout { return layout{t.Access.Source, t.Ledger.Remote.Namespace} }

func (t *reconciler) renewerID() record.ID { return RenewerID(t.Access.Source, t.Namespace) }

// spec is the last one that was admitted. It is zero if none is known.
func (t *reconciler) spec() v1alpha1.Target {
	if known := t.Ledger.Remote.Spec; t.Access.Admitted == "" || (known != nil && t.lifecycle() == Gone) {
		return ptr.Deref(known, v1alpha1.Target{})
	}
	return *t.Access.Spec.Target
}

// plan is what the outputs need in the target.
func (t *reconciler) plan() account.Plan {
	at := t.layout()
	if t.lifecycle() != Wanted || t.Ledger.Remote.Closed {
		return account.Plan{Source: t.Ledger.Source, Account: at.account().Place}
	}
	plan := t.Access.Plan(t.Now, at.account().Place)
	for i := range plan.Objects {
		plan.Objects[i].Owner = at.own()
	}
	return plan
}

func (t *reconciler) disconnect() {
	if t.conn != nil {
		t.conn.Close()
	}
}
