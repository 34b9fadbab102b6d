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
	Source  record.Source
	Account record.Place
	// Objects include the account. There are none while the source is stopped.
	Objects []Object
	// Revoke is the value of the revoke annotation. A new one replaces the account.
	Revoke string
	// Admitted is the digest of the spec if that passed admission. Without it,
	// what exists is kept and repaired, and nothing is added.
	Admitted string
	// More, if set, finds objects that take live reads, and may note them in the ledger. Inputs changes whenever they may have.
	More   func(context.Context, *record.Ledger) ([]Object, error) `json:"-"`
	Inputs string
	// Frozen keeps what is listed and not in the plan, while More cannot say what is wanted.
	Frozen bool
}

// Digest changes whenever the plan does.
func (p Plan) Digest() string {
	encoded, _ := json.Marshal(p)
	return naming.Digest(string(encoded))
}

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

// Note remembers that the account has to be replaced, if so, because the
// annotation that asks for it may be gone by the time that succeeds.
func (b *Book) Note(plan Plan) {
	if plan.Supersedes(b.Ledger) {
		b.Source.UID, b.Revoke = "", cmp.Or(plan.Revoke, b.Revoke)
	}
}

// Withdraw takes away what a plan does not have, and an account that it supersedes.
func (b *Book) Withdraw(ctx context.Context, api client.Client, plan Plan, spared Match) error {
	b.Note(plan)
	var accountErr error
	if plan.Supersedes(b.Ledger) {
		accountErr = b.Delete(ctx, api, NewAccount(plan.Account).Ref)
	}
	err := errors.Join(accountErr, b.Remove(ctx, api, func(ref record.Ref) bool { return !plan.Wants(ref) && !spared(ref) }))
	// A new account has the old one's name, and so any binding that is left.
	if err == nil {
		b.Source = plan.Source
	}
	return err
}

// Apply carries out a plan in a cluster. It takes away before it adds, and
// leaves alone the listed objects that spared matches.
func (b *Book) Apply(ctx context.Context, api client.Client, plan Plan, spared Match) error {
	var moreErr error
	if plan.More != nil {
		var more []Object
		more, moreErr = plan.More(ctx, &b.Ledger)
		plan.Objects = slices.Concat(plan.Objects, more)
	}
	b.Note(plan)
	if plan.Admitted == "" {
		// A binding that is listed must not be repaired to name an account that is not.
		sameAccount := plan.Source.UID == b.Source.UID && b.Find(NewAccount(plan.Account).Ref).Kind != ""
		plan.Objects = slices.DeleteFunc(slices.Clone(plan.Objects), func(o Object) bool { return !sameAccount || b.Find(o.Ref).Kind == "" })
	}
	unsure := (plan.Frozen || moreErr != nil) && len(plan.Objects) > 0 && !plan.Supersedes(b.Ledger)
	unwanted := b.Withdraw(ctx, api, plan, func(ref record.Ref) bool { return spared(ref) || unsure })
	if plan.Supersedes(b.Ledger) {
		return unwanted
	}
	b.Admitted = cmp.Or(plan.Admitted, b.Admitted)
	return errors.Join(unwanted, moreErr, b.Make(ctx, api, plan.Objects))
}

// Settle stores the outcome of a plan, and reports a problem if it is news.
func (b *Book) Settle(ctx context.Context, events event.Recorder, source record.Source, digest string, problem *reason.Problem) error {
	ctx, cancel := batch.Overtime(ctx)
	defer cancel()

	news := problem != nil && !problem.Equal(b.Failure.Problem)
	if problem == nil {
		b.Applied, b.Failure = digest, rotation.Failure{}
	} else {
		b.Failure = b.Failure.Again(digest, problem, events.Now)
	}
	err := b.Save(ctx)
	if news && err == nil {
		events.Emit(ctx, source.Reference(), problem)
	}
	return err
}
