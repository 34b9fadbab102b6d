package hooks

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/latchkey-dev/latchkey/internal/binding"
	"github.com/latchkey-dev/latchkey/internal/binding/watch"
	"github.com/latchkey-dev/latchkey/internal/capability"
	"github.com/latchkey-dev/latchkey/internal/engine/account"
	"github.com/latchkey-dev/latchkey/internal/engine/admission"
	"github.com/latchkey-dev/latchkey/internal/kube"
)

// admissionHook records since when each admission policy is in force. It then lifts the
// startup barrier, and makes the accounts' namespace where they have one of their own.
func admissionHook(capabilities capability.List) binding.Hook {
	guarded := append(capabilities.Guards(), account.Guarded)
	watches := []binding.Watch{barrier}
	for _, kind := range guarded {
		watches = append(watches, watch.Guard(kind).Bindings()...)
	}
	return binding.Hook{
		Name: "admission", Bindings: append(watches, watch.AccountNamespaceBindings...),
		Handle: func(ctx context.Context, in *binding.Input) error { return establishPolicies(ctx, in, guarded) },
	}
}

// barrier watches the policy, which is deleted after its binding.
var barrier = binding.Binding[string]{Name: "policy-barrier", Kind: kube.Policy, Named: admission.BarrierName, Filter: binding.Name}

func establishPolicies(ctx context.Context, in *binding.Input, guarded []admission.Guarded) error {
	var latest time.Time
	var failed, waiting error
	// Trouble with the policy on a kind of Kubernetes' own must not keep Latchkey's kinds barred.
	ownChecked := true
	for _, kind := range guarded {
		if kind.If != nil && !kind.If(in.Platform) {
			continue
		}
		current, exists := watch.Guard(kind).Policy(in)
		if !exists {
			waiting, ownChecked = binding.ErrWaiting, ownChecked && kind.BuiltIn
			continue
		}
		known, err := kind.Establish(ctx, in.API, in.Platform, current, watch.Guard(kind).Enforcement().One(in))
		failed, ownChecked = errors.Join(failed, err), ownChecked && (kind.BuiltIn || err == nil)
		if known.Since.After(latest) {
			latest = known.Since
		}
	}
	// This hook's first success makes Latchkey ready, and whatever is created from then on must be admitted.
	now, err := outwait(ctx, in, latest.Add(time.Second))
	if err == nil && ownChecked && barrier.One(in) != "" {
		err = admission.LiftBarrier(ctx, in.API)
	}
	if err == nil {
		err = watch.EnsureAccountNamespace(ctx, in, now)
	}
	if err := cmp.Or(failed, err, waiting); err != nil {
		return err
	}
	in.Succeeded(now)
	return nil
}

// outwait sleeps until a moment by the API server's clock, for two seconds at most, and returns the time then.
func outwait(ctx context.Context, in *binding.Input, moment time.Time) (time.Time, error) {
	now, err := in.Now(ctx)
	if err != nil || !now.Before(moment) {
		return now, err
	}
	time.Sleep(min(moment.Sub(now), 2*time.Second))
	return in.Now(ctx)
}
