package account

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/latchkey-dev/latchkey/internal/engine/batch"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/engine/rotation"
	"github.com/latchkey-dev/latchkey/internal/kube/naming"
	"github.com/latchkey-dev/latchkey/internal/report/event"
	"github.com/latchkey-dev/latchkey/internal/report/reason"
)

// Plan is all that should exist for one source.
type Plan struct {
	Source record.Source
	// Account is zero if the source uses one that is not Latchkey's.
	Account record.Place
	// Objects include the account. There are none while the source is stopped.
	Objects []Object
	// Revoke is the value of the revoke annotation. A new one replaces the account.
	Revoke string
	// Admitted is the digest of the spec if that passed admission. Without it,
	// what exists is kept and repaired, and nothing is added.
	Admitted string
	// Extend, if set, finds objects that take live reads, and may note them in the ledger. Inputs changes whenever they may have.
	Extend func(context.Context, *record.Ledger) ([]Object, error) `json:"-"`
	Inputs string
	// Frozen keeps what is listed and not in the plan, while Extend cannot say what is wanted.
	Frozen bool
}

// Digest changes whenever the plan does.
func (p Plan) Digest() string {
	encoded, _ := json.Marshal(p)
	return naming.Digest(string(encoded))
}

func (p Plan) makesAccount() bool { return p.Account != record.Place{} }

// Withdraws reports whether the plan takes away anything that a ledger lists, apart from what is spared.
func (p Plan) Withdraws(ledger record.Ledger, spared Match) bool {
	return slices.ContainsFunc(ledger.Made, func(m record.Made) bool { return !spared(m.Ref) && (p.Supersedes(ledger) || !p.Wants(m.Ref)) })
}

// Supersedes reports whether the ledger's account is an earlier source's, or has been revoked.
func (p Plan) Supersedes(ledger record.Ledger) bool {
	return p.Source.UID != ledger.Source.UID || (p.Revoke != "" && p.Revoke != ledger.Revoke)
}

// Wants reports whether an object is in the plan.
func (p Plan) Wants(ref record.Ref) bool {
	return slices.ContainsFunc(p.Objects, func(o Object) bool { return o.Ref == ref })
}

// NoteReplacement remembers that the account has to be replaced, if so, because the
// annotation that asks for it may be gone by the time that succeeds.
func (l *LiveLedger) NoteReplacement(plan Plan) {
	if plan.Supersedes(l.Ledger) {
		l.Source.UID, l.Revoke = "", cmp.Or(plan.Revoke, l.Revoke)
	}
}

// Withdraw takes away what a plan does not have, and an account that it supersedes.
func (l *LiveLedger) Withdraw(ctx context.Context, api client.Client, plan Plan, spared Match) error {
	l.NoteReplacement(plan)
	var accountErr error
	superseded := plan.Supersedes(l.Ledger)
	if superseded && plan.makesAccount() {
		accountErr = l.DeleteObject(ctx, api, NewAccount(plan.Account).Ref)
	}
	err := errors.Join(accountErr, l.DeleteObjects(ctx, api, func(ref record.Ref) bool {
		// A ConfigMap tells the gateway to give out tokens, which must end even if the rest fails.
		return (superseded && ref.Kind == ConfigMap) || (!plan.Wants(ref) && !spared(ref))
	}))
	// A new account has the old one's name, and so any binding that is left.
	if err == nil {
		l.Source = plan.Source
	}
	return err
}

// Apply carries out a plan in a cluster. It takes away before it adds, and
// leaves alone the listed objects that spared matches.
func (l *LiveLedger) Apply(ctx context.Context, api client.Client, plan Plan, spared Match) error {
	var extendErr error
	if plan.Extend != nil {
		var more []Object
		more, extendErr = plan.Extend(ctx, &l.Ledger)
		plan.Objects = slices.Concat(plan.Objects, more)
	}
	l.NoteReplacement(plan)
	if plan.Admitted == "" {
		// A binding that is listed must not be repaired to name an account that is not.
		sameAccount := plan.Source.UID == l.Source.UID && (!plan.makesAccount() || l.Find(NewAccount(plan.Account).Ref).Kind != "")
		plan.Objects = slices.DeleteFunc(slices.Clone(plan.Objects), func(o Object) bool { return !sameAccount || l.Find(o.Ref).Kind == "" })
	}
	unsure := (plan.Frozen || extendErr != nil) && len(plan.Objects) > 0 && !plan.Supersedes(l.Ledger)
	unwanted := l.Withdraw(ctx, api, plan, func(ref record.Ref) bool { return spared(ref) || unsure })
	if plan.Supersedes(l.Ledger) {
		return unwanted
	}
	l.Admitted = cmp.Or(plan.Admitted, l.Admitted)
	return errors.Join(unwanted, extendErr, l.Make(ctx, api, plan.Objects))
}

// SaveOutcome stores the outcome of a plan, and reports a problem if it is news.
func (l *LiveLedger) SaveOutcome(ctx context.Context, events event.Recorder, source record.Source, digest string, problem *reason.Problem) error {
	ctx, cancel := batch.WithTimeToSave(ctx)
	defer cancel()

	news := problem != nil && !problem.Equal(l.Failure.Problem)
	if problem == nil {
		l.Applied, l.Failure = digest, rotation.Failure{}
	} else {
		l.Failure = l.Failure.Again(digest, problem, events.Now)
	}
	err := l.Save(ctx)
	if news && err == nil {
		events.Emit(ctx, source.Reference(), problem.Note())
	}
	return err
}
