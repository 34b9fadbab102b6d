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

// visit decides again from live reads, does that in the target, and stores the outcome. It returns what it did.
func (t *Target) visit(ctx context.Context) (Action, error) {
	if current, err := t.confirm(ctx); !current {
		return Wait, err
	}
	book, stored, err := t.load(ctx)
	if err == nil {
		// The live ledger may name another kubeconfig than the snapshot's did.
		err = t.lookAtKubeconfig(ctx)
	}
	if err != nil {
		return Wait, err
	}
	if t.lifecycle() == Wanted && t.Access.Admitted != "" {
		// Access that had ended has been extended.
		book.Target.Closed, t.Ledger.Target.Closed = false, false
	}
	situation := t.situation()
	action := Decide(situation, t.Now)
	if action == Wait || action == Rest || action == Forget {
		return action, nil
	}
	v := &visit{Target: t, book: book, renewer: readRenewer(stored)}
	if err := v.begin(ctx, situation); err != nil {
		return Wait, err
	}
	problem := v.act(ctx, action)
	if situation.Restoring {
		// Saving the ledger would hide that it was restored.
		t.Ledger = book.Ledger
		return action, nil
	}
	return action, v.settle(ctx, problem)
}

// visit is one stay in a target, with its ledger open.
type visit struct {
	*Target
	book *account.Book
	// renewer is nil if none is stored.
	renewer *kubeconfig.Login
}

// begin notes in the ledger what is asked for, so that it is remembered even if the target is down.
func (v *visit) begin(ctx context.Context, situation Situation) error {
	known := &v.book.Target
	if situation.Ledger == Lost && !known.Lost {
		known.Pin, known.Lost = recoverPin(v.Records, v.renewer), true
	}
	if known.Namespace == "" {
		system := &corev1.Namespace{}
		if err := v.API.Get(ctx, client.ObjectKey{Name: metav1.NamespaceSystem}, system); err != nil {
			return err
		}
		known.Namespace = namespaceName(v.Access.Source, system.UID)
	}
	known.NamespaceUID = cmp.Or(known.NamespaceUID, v.book.Find(layout{namespace: known.Namespace}.own()).UID)
	if spec := v.spec(); spec.KubeconfigSecretRef.Name != "" {
		known.Spec = &spec
	}
	v.Ledger = v.book.Ledger
	v.noteWish()
	return nil
}

func (v *visit) noteWish() {
	if known := &v.book.Target; !known.Lost && v.lifecycle() == Wanted {
		if v.Access.Admitted != "" {
			known.Owner, v.book.Admitted = v.Access.Source.UID, v.Access.Admitted
		}
		known.Owner = cmp.Or(known.Owner, v.book.Source.UID)
		v.book.Note(v.plan())
		v.Ledger = v.book.Ledger
	}
}

func (v *visit) act(ctx context.Context, action Action) (problem *reason.Problem) {
	ways := &connector{connect: v.Connect, spec: v.spec(), known: &v.book.Target, given: v.given, pinned: pinned(v.Ledger)}
	if v.book.Target.Renewer != "" || v.book.Target.Lost {
		ways.renewer = v.renewer
	}
	v.book.Target.Kubeconfig = versionOf(v.given)
	if action != Teardown || len(v.book.Made) > 0 {
		v.link, problem = ways.open(ctx)
		v.refused = ways.refused
	}
	defer func() { v.noteIgnored(ctx, ways.ignored) }()

	if action == Rebuild {
		problem = v.rebuild(ctx, problem)
		if action = Sync; v.lifecycle() != Wanted {
			action = Teardown
		}
	}
	switch {
	case action == Teardown:
		return v.teardown(ctx, ways, problem)
	case problem != nil:
		return problem
	case action == Connect:
		v.link.learnCA(ctx, v.Connect, &v.book.Target, nil)
		return v.link.explain(v.site(v.link).sweep(ctx))
	default:
		return v.sync(ctx, ways)
	}
}

// rebuild is given why there is no link, if so. Until it has succeeded, nothing is done in the target.
func (v *visit) rebuild(ctx context.Context, problem *reason.Problem) *reason.Problem {
	if problem == nil {
		problem = v.link.explain(v.site(v.link).rebuild(ctx, v.Access.Spec, v.Records))
	}
	if v.Ledger = v.book.Ledger; problem == nil {
		v.noteWish()
		return nil
	}
	v.disconnect()
	v.link = nil
	return reason.LedgerLost.Because("the ledger is lost, and all is kept as it is until that can be rebuilt: %s", problem.Message)
}

func (v *visit) site(over *link) site {
	at := site{Book: v.book, layout: v.layout(), link: over, inUse: v.inUse, anchors: sets.New[string]()}
	if v.renewer != nil {
		at.stored, _ = satoken.ReadClaims(v.renewer.Token)
	}
	for _, rec := range v.Records {
		at.anchors.Insert(anchorName(rec.UID))
	}
	return at
}

func (v *visit) noteIgnored(ctx context.Context, ignored *reason.Problem) {
	if ignored != nil && !ignored.Equal(v.book.Target.Ignored) {
		v.Events.Stand(ctx, v.Access.Source.Reference(), ignored)
	}
	v.book.Target.Ignored = ignored
}

func (v *visit) settle(ctx context.Context, problem *reason.Problem) error {
	if v.book.Target.Down = problem != nil && (v.link == nil || disconnects(problem)); v.book.Target.Down {
		v.book.Target.LiveUntil = v.lastExpiry()
	}
	v.Ledger = v.book.Ledger
	err := v.book.Settle(ctx, v.Events, v.Access.Source, v.plan().Digest(), problem)
	v.Ledger = v.book.Ledger
	return err
}
