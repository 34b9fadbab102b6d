package hooks

import (
	"cmp"
	"context"
	"errors"
	"time"

	hook "github.com/latchkey-dev/latchkey/internal/binding"
	"github.com/latchkey-dev/latchkey/internal/capability/access"
	"github.com/latchkey-dev/latchkey/internal/capability/invitation"
	"github.com/latchkey-dev/latchkey/internal/capability/node/approval"
	"github.com/latchkey-dev/latchkey/internal/engine/account"
	"github.com/latchkey-dev/latchkey/internal/engine/admission"
)

// Admission records since when each admission policy is in force, and then
// makes the accounts' namespace where they have one of their own.
var Admission = hook.Hook{Name: "admission", Bindings: admissionBindings(), Handle: establishPolicies}

var guarded = []admission.Guarded{access.Guarded, invitation.Guarded, approval.Guarded, account.Guarded}

func admissionBindings() (watches []hook.Watch) {
	for _, kind := range guarded {
		watches = append(watches, hook.Guard(kind).Bindings()...)
	}
	return append(watches, hook.AccountNamespaceBindings...)
}

func establishPolicies(ctx context.Context, in *hook.Input) error {
	var latest time.Time
	var failed, waiting error
	for _, kind := range guarded {
		if kind.If != nil && !kind.If(in.Platform) {
			continue
		}
		current, exists := hook.Guard(kind).Policy(in)
		if !exists {
			waiting = hook.ErrWaiting
			continue
		}
		known, err := kind.Establish(ctx, in.API, in.Platform, current, hook.Guard(kind).Enforcement().One(in))
		failed = errors.Join(failed, err)
		if known.Since.After(latest) {
			latest = known.Since
		}
	}
	// This hook's first success makes Latchkey ready, and whatever is created from then on must be admitted.
	now, err := outwait(ctx, in, latest.Add(time.Second))
	if err == nil {
		err = in.EnsureAccountNamespace(ctx, now)
	}
	if err := cmp.Or(failed, err, waiting); err != nil {
		return err
	}
	in.Report(now, nil)
	return nil
}

// outwait sleeps until a moment by the API server's clock, for two seconds at most, and returns the time then.
func outwait(ctx context.Context, in *hook.Input, moment time.Time) (time.Time, error) {
	now, err := in.Now(ctx)
	if err != nil || !now.Before(moment) {
		return now, err
	}
	time.Sleep(min(moment.Sub(now), 2*time.Second))
	return in.Now(ctx)
}
