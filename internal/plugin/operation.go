package plugin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/capability"
	"github.com/latchkey-dev/latchkey/internal/kube/annotation"
	"github.com/latchkey-dev/latchkey/internal/kube/secret"
	"github.com/latchkey-dev/latchkey/internal/plugin/inventory"
	"github.com/latchkey-dev/latchkey/internal/report/reason"
	"github.com/latchkey-dev/latchkey/internal/settings/duration"
)

// loginCache is how long an API server goes on accepting a token that it has just accepted.
const loginCache = 10 * time.Second

func (s *session) outlastLoginCache() {
	s.progress("Waiting %s for the API server's cache of logins to run out...", duration.Format(loginCache))
	time.Sleep(loginCache)
}

// operation is what was asked of one source, and how that went.
type operation struct {
	inventory.Source
	verb verb
	// value is what the annotation was set to.
	value         string
	before, after []inventory.Item
	err           error
}

func (s *session) carryOut(ctx context.Context, v verb, sources []inventory.Source, o selection) error {
	operations := make([]*operation, len(sources))
	for i, source := range sources {
		operations[i] = &operation{Source: source, verb: v}
	}
	return s.perform(ctx, v, operations, o, func(ctx context.Context, op *operation) error { return s.ask(ctx, op, o.dryRun) })
}

// perform asks of all sources first, and then waits until it has seen each result.
func (s *session) perform(ctx context.Context, v verb, operations []*operation, o selection, ask func(context.Context, *operation) error) error {
	each := func(step func(context.Context, *operation) error) { forEach(ctx, operations, o.timeout, step) }
	succeeding := func() bool { return slices.ContainsFunc(operations, func(op *operation) bool { return op.err == nil }) }

	each(ask)
	if !o.dryRun && succeeding() {
		s.progress("Waiting for Latchkey...")
		each(func(ctx context.Context, op *operation) error { return s.awaitLatchkey(ctx, op, o.timeout) })
		if v.kills && succeeding() {
			// Each earlier token has its own place in the cache, and only the last can be tried from here.
			s.outlastLoginCache()
		}
		each(s.prove)
	}

	var errs []error
	for _, op := range operations {
		if op.err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", inventory.Argument(op.Source.Source), op.err))
		} else {
			fmt.Fprintln(s.Out, inventory.Argument(op.Source.Source), op.result(o.dryRun))
		}
	}
	if v.kills && !o.dryRun && succeeding() {
		s.progress("Certificates that were obtained with the old tokens remain valid.")
	}
	return errors.Join(errs...)
}

// forEach takes a step for each operation that has not failed. It gives up once
// none has succeeded for the timeout, so that any number of sources can finish.
func forEach(ctx context.Context, operations []*operation, timeout time.Duration, step func(context.Context, *operation) error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stalled := time.AfterFunc(timeout, cancel)
	defer stalled.Stop()
	var group errgroup.Group
	group.SetLimit(16)
	for _, op := range operations {
		if op.err != nil {
			continue
		}
		group.Go(func() error {
			if op.err = step(ctx, op); op.err == nil {
				stalled.Reset(timeout)
			}
			return nil
		})
	}
	_ = group.Wait()
}

func (s *session) ask(ctx context.Context, op *operation, dryRun bool) error {
	suspended, _ := annotation.Flag(op.Object.GetAnnotations(), v1alpha1.AnnotationSuspend, false)
	switch {
	case suspended && op.verb.name == rotate.name:
		return errors.New("it is suspended: resume it, which issues a new token")
	case len(op.Credentials) == 0 && op.verb.name == rotate.name:
		return errors.New("it has only logins, and each of those gets a new token: to kill the earlier ones, revoke it")
	case suspended && op.verb.name == revoke.name:
		op.verb.issues = false
	}
	var unseen error
	op.before, unseen = s.Inspect(ctx, op.Source)
	for _, item := range op.before {
		unseen = cmp.Or(unseen, item.Unread)
		if ended := op.Capability.Plugin.Ended; ended != nil && !op.verb.kills {
			if err := ended(op.Object, item.Now); err != nil {
				return err
			}
		}
	}
	// A leak is worth stopping even for someone who cannot see it stop.
	if unseen != nil && (!op.verb.kills || dryRun) {
		return unseen
	}
	op.value = op.verb.value()
	if err := s.annotate(ctx, op.Source, op.verb.annotation, op.value, dryRun); err != nil {
		return err
	}
	if unseen != nil {
		return fmt.Errorf("it was asked for, but cannot be confirmed: %w", unseen)
	}
	return nil
}

func poll(ctx context.Context, condition wait.ConditionWithContextFunc) error {
	return wait.PollUntilContextCancel(ctx, 200*time.Millisecond, true, condition)
}

// unexplained are the states that give no other reason for a wait than that Latchkey has not acted.
var unexplained = []reason.Reason{inventory.Ready, inventory.Overdue, reason.Expired, reason.Pending, reason.Suspended}

func (s *session) awaitLatchkey(ctx context.Context, op *operation, timeout time.Duration) error {
	kind, _ := s.KindNamed(op.Kind)
	var unfinished bool
	err := poll(ctx, func(ctx context.Context) (bool, error) {
		source, err := s.Get(ctx, kind, op.Namespace, op.Name)
		if err != nil {
			return false, err
		}
		after, err := s.Inspect(ctx, source)
		if err != nil {
			return false, err
		}
		if op.after = after; len(after) != len(op.before) {
			return false, errors.New("its outputs were changed meanwhile")
		}
		for i := range after {
			if !op.acted(op.before[i], after[i]) {
				return false, nil
			}
		}
		done := op.Capability.Plugin.RevocationDone
		unfinished = op.verb.name == revoke.name && done != nil && !done(source.Object, op.value)
		return !unfinished, nil
	})
	if err == nil || ctx.Err() == nil {
		return err
	}
	for _, item := range op.after {
		if !slices.Contains(unexplained, item.State) {
			return fmt.Errorf("%s: %s", item.State, item.Message)
		}
	}
	if unfinished {
		return errors.New("the earlier tokens, or Latchkey's own, may still work in the target: see its conditions. The request stands")
	}
	return fmt.Errorf("waited %s for Latchkey, which did not act: check that it is running. The request stands", duration.Format(timeout))
}

// acted reports whether Latchkey has done its part for one credential.
func (op *operation) acted(before, after inventory.Item) bool {
	if after.Logins() {
		return op.actedOnLogins(after)
	}
	reissued := after.Token().Reveal() != before.Token().Reveal() && after.Token().Reveal() != "" && !after.IsZero()
	// Without the record, a stopped state is Latchkey's word that the tokens are dead.
	stopped := after.IsZero() && after.State.Stopped()
	replaced := after.Record.UID != before.Record.UID
	switch {
	case op.verb.name == revoke.name && op.verb.issues:
		// A source that is refused gets no new token, and its old ones are dead all the same.
		refused := after.Record.UID != "" && !after.Record.State.Live && after.Record.Problem != nil && after.State != reason.Pending
		return stopped || refused || (reissued && (replaced || after.IssuedBecause == reason.RevokeRequested))
	case op.verb.kills:
		return stopped
	case op.verb.name == rotate.name:
		return reissued
	default:
		return reissued || (!before.IsZero() && after.State == inventory.Ready)
	}
}

func (op *operation) actedOnLogins(after inventory.Item) bool {
	switch op.verb.name {
	case revoke.name:
		return after.RevokeHandled
	case suspend.name:
		return after.State.Stopped()
	case rotate.name:
		return true
	default:
		return after.State == inventory.Ready
	}
}

// prove tries the old and the new tokens.
func (s *session) prove(ctx context.Context, op *operation) error {
	expect := func(item inventory.Item, token secret.Value, want bool, failure string) error {
		err := poll(ctx, func(ctx context.Context) (bool, error) {
			works, err := s.Works(ctx, item.Capability, token)
			return works == want, err
		})
		switch {
		case err == nil:
			return nil
		case ctx.Err() != nil:
			return fmt.Errorf("the token in Secret %s %s", item.Secret, failure)
		default:
			return fmt.Errorf("Latchkey has acted, but that cannot be confirmed: %w", err) //nolint:staticcheck // It is a name.
		}
	}
	for i, after := range op.after {
		if old := op.before[i].Token(); op.verb.kills && old.Reveal() != "" {
			if err := expect(after, old, false, "was revoked, but still works"); err != nil {
				return err
			}
		}
		if op.verb.issues && !after.IsZero() {
			// Latchkey has reviewed a token for another audience before it published it, and a tenant cannot.
			if err := expect(after, after.Token(), true, "is new, but does not work"); err != nil && !errors.Is(err, capability.ErrNoReview) {
				return err
			}
		}
	}
	return nil
}

func (op *operation) result(dryRun bool) string {
	switch {
	case dryRun:
		return op.verb.done + " (dry run)"
	case len(op.Credentials) == 0 && op.verb.kills:
		return op.verb.done + ": the tokens of its logins are rejected"
	case len(op.Credentials) == 0:
		return op.verb.done + ": its logins are in force"
	case !op.verb.kills:
		return op.verb.done + ": it has a working token"
	}
	for _, item := range op.after {
		if item.IsZero() && !item.Logins() {
			return fmt.Sprintf("%s: the old tokens are rejected, and it has no new one (%s)", op.verb.done, item.State)
		}
	}
	return op.verb.done + ": the old tokens are rejected, and it has a working new one"
}
