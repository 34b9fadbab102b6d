package remote

import (
	"cmp"
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/latchkey-dev/latchkey/internal/engine/account"
	"github.com/latchkey-dev/latchkey/internal/issuer/satoken"
	"github.com/latchkey-dev/latchkey/internal/kube/kubeconfig"
	"github.com/latchkey-dev/latchkey/internal/report/reason"
)

// apply decides again from live reads, does that in the target, and stores the outcome. It returns what it did.
func (t *reconciler) apply(ctx context.Context) (Action, error) {
	if current, err := t.confirm(ctx); !current {
		return Wait, err
	}
	live, stored, err := t.load(ctx)
	if err == nil {
		// The live ledger may name another kubeconfig than the snapshot's did.
		err = t.lookAtKubeconfig(ctx)
	}
	if err != nil {
		return Wait, err
	}
	if t.lifecycle() == Wanted && t.Access.Admitted != "" {
		// Access that had ended has been extended.
		live.Remote.Closed, t.Ledger.Remote.Closed = false, false
	}
	situation := t.situation()
	action := Decide(situation, t.Now)
	if action == Wait || action == Rest || action == Forget {
		return action, nil
	}
	a := &attempt{reconciler: t, live: live, renewer: readRenewer(stored)}
	if err := a.begin(ctx, situation); err != nil {
		return Wait, err
	}
	problem := a.act(ctx, action)
	if situation.Restoring {
		// Saving the ledger would hide that it was restored.
		t.Ledger = live.Ledger
		return action, nil
	}
	return action, a.settle(ctx, problem)
}

// attempt is one try at what was decided for a target, with its ledger read live.
type attempt struct {
	*reconciler
	live *account.LiveLedger
	// renewer is nil if none is stored.
	renewer *kubeconfig.Login
}

// begin notes in the ledger what is asked for, so that it is remembered even if the target is down.
func (a *attempt) begin(ctx context.Context, situation Situation) error {
	known := &a.live.Remote
	if situation.Ledger == Lost && !known.Lost {
		known.Pin, known.Lost = recoverPin(a.Records, a.renewer), true
	}
	if known.Namespace == "" {
		system := &corev1.Namespace{}
		if err := a.API.Get(ctx, client.ObjectKey{Name: metav1.NamespaceSystem}, system); err != nil {
			return err
		}
		known.Namespace = namespaceName(a.Access.Source, system.UID)
	}
	known.NamespaceUID = cmp.Or(known.NamespaceUID, a.live.Find(layout{namespace: known.Namespace}.own()).UID)
	if spec := a.spec(); spec.KubeconfigSecretRef.Name != "" {
		known.Spec = &spec
	}
	a.Ledger = a.live.Ledger
	a.noteDesired()
	return nil
}

func (a *attempt) noteDesired() {
	if known := &a.live.Remote; !known.Lost && a.lifecycle() == Wanted {
		if a.Access.Admitted != "" {
			known.Owner, a.live.Admitted = a.Access.Source.UID, a.Access.Admitted
		}
		known.Owner = cmp.Or(known.Owner, a.live.Source.UID)
		a.live.NoteReplacement(a.plan())
		a.Ledger = a.live.Ledger
	}
}

func (a *attempt) act(ctx context.Context, action Action) (problem *reason.Problem) {
	connector := &connector{connect: a.Connect, spec: a.spec(), known: &a.live.Remote, given: a.given, pinned: pinned(a.Ledger)}
	if a.live.Remote.Renewer != "" || a.live.Remote.Lost {
		connector.renewer = a.renewer
	}
	a.live.Remote.Kubeconfig = versionOf(a.given)
	if action != Teardown || len(a.live.Made) > 0 {
		a.conn, problem = connector.open(ctx)
		a.refused = connector.refused
	}
	defer func() { a.noteIgnored(ctx, connector.ignored) }()

	if action == Rebuild {
		problem = a.rebuild(ctx, problem)
		if action = Sync; a.lifecycle() != Wanted {
			action = Teardown
		}
	}
	switch {
	case action == Teardown:
		return a.teardown(ctx, connector, problem)
	case problem != nil:
		return problem
	case action == Connect:
		a.conn.learnCA(ctx, a.Connect, &a.live.Remote, nil)
		return a.conn.explain(a.inTarget(a.conn).sweep(ctx))
	default:
		return a.sync(ctx, connector)
	}
}

// rebuild is given why there is no connection, if so. Until it has succeeded, nothing is done in the target.
func (a *attempt) rebuild(ctx context.Context, problem *reason.Problem) *reason.Problem {
	if problem == nil {
		problem = a.conn.explain(a.inTarget(a.conn).rebuild(ctx, a.Access.Spec, a.Records))
	}
	if a.Ledger = a.live.Ledger; problem == nil {
		a.noteDesired()
		return nil
	}
	a.disconnect()
	a.conn = nil
	return reason.LedgerLost.Because("the ledger is lost, and all is kept as it is until that can be rebuilt: %s", problem.Message)
}

func (a *attempt) inTarget(over *connection) inTarget {
	at := inTarget{LiveLedger: a.live, layout: a.layout(), conn: over, inUse: a.inUse, anchors: sets.New[string]()}
	if a.renewer != nil {
		at.stored, _ = satoken.ReadClaims(a.renewer.Token)
	}
	for _, rec := range a.Records {
		at.anchors.Insert(anchorName(rec.UID))
	}
	return at
}

func (a *attempt) noteIgnored(ctx context.Context, ignored *reason.Problem) {
	if ignored != nil && !ignored.Equal(a.live.Remote.Ignored) {
		a.Events.EmitOnce(ctx, a.Access.Source.Reference(), ignored)
	}
	a.live.Remote.Ignored = ignored
}

func (a *attempt) settle(ctx context.Context, problem *reason.Problem) error {
	if a.live.Remote.Down = problem != nil && (a.conn == nil || disconnects(problem)); a.live.Remote.Down {
		a.live.Remote.LiveUntil = a.lastExpiry()
	}
	a.Ledger = a.live.Ledger
	err := a.live.SaveOutcome(ctx, a.Events, a.Access.Source, a.plan().Digest(), problem)
	a.Ledger = a.live.Ledger
	return err
}
