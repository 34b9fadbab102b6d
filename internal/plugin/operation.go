package cli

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

// request is what was asked of one source, and how that went.
type request struct {
	inventory.Source
	verb verb
	// value is what the annotation was set to.
	value         string
	before, after []inventory.Item
	err           error
}

// carryOut asks all sources first, and then waits until it has seen each result.
func (s *session) carryOut(ctx context.Context, v verb, sources []inventory.Source, o selection) error {
	requests := make([]*request, len(sources))
	for i, source := range sources {
		requests[i] = &request{Source: source, verb: v}
	}
	each := func(step func(context.Context, *request) error) { forEach(ctx, requests, o.timeout, step) }
	succeeding := func() bool { return slices.ContainsFunc(requests, func(r *request) bool { return r.err == nil }) }

	each(func(ctx context.Context, r *request) error { return s.ask(ctx, r, o.dryRun) })
	if !o.dryRun && succeeding() {
		s.progress("Waiting for Latchkey...")
		each(func(ctx context.Context, r *request) error { return s.awaitLatchkey(ctx, r, o.timeout) })
		if v.kills && succeeding() {
			// Each earlier token has its own place in the cache, and only the last can be tried from here.
			s.outlastLoginCache()
		}
		each(s.prove)
	}

	var errs []error
	for _, r := range requests {
		if r.err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", inventory.Argument(r.Source.Source), r.err))
		} else {
			fmt.Fprintln(s.Out, inventory.Argument(r.Source.Source), r.result(o.dryRun))
		}
	}
	if v.kills && !o.dryRun && succeeding() {
		s.progress("Certificates that were obtained with the old tokens remain valid.")
	}
	return errors.Join(errs...)
}

// forEach takes a step for each request that has not failed. It gives up once
// none has succeeded for the timeout, so that any number of sources can finish.
func forEach(ctx context.Context, requests []*request, timeout time.Duration, step func(context.Context, *request) error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stalled := time.AfterFunc(timeout, cancel)
	defer stalled.Stop()
	var group errgroup.Group
	group.SetLimit(16)
	for _, r := range requests {
		if r.err != nil {
			continue
		}
		group.Go(func() error {
			if r.err = step(ctx, r); r.err == nil {
				stalled.Reset(timeout)
			}
			return nil
		})
	}
	_ = group.Wait()
}

func (s *session) ask(ctx context.Context, r *request, dryRun bool) error {
	suspended, _ := annotation.Flag(r.Object.GetAnnotations(), v1alpha1.AnnotationSuspend, false)
	switch {
	case suspended && r.verb.name == rotate.name:
		return errors.New("it is suspended: resume it, which issues a new token")
	case suspended && r.verb.name == revoke.name:
		r.verb.issues = false
	}
	var unseen error
	r.before, unseen = s.Inspect(ctx, r.Source)
	for _, item := range r.before {
		unseen = cmp.Or(unseen, item.Unread)
		if end := r.Access().Spec.ExpiresAt; !r.verb.kills && end != nil && !item.Now.Before(end.Time) {
			return fmt.Errorf("it ended at %s, and gets no token: to extend it, move spec.expiresAt", stamp(end.Time))
		}
	}
	// A leak is worth stopping even for someone who cannot see it stop.
	if unseen != nil && (!r.verb.kills || dryRun) {
		return unseen
	}
	r.value = r.verb.value()
	if err := s.annotate(ctx, r.Source, r.verb.annotation, r.value, dryRun); err != nil {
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

func (s *session) awaitLatchkey(ctx context.Context, r *request, timeout time.Duration) error {
	kind, _ := inventory.KindNamed(r.Kind)
	var renewerLives bool
	err := poll(ctx, func(ctx context.Context) (bool, error) {
		source, err := kind.Get(ctx, s.API, r.Namespace, r.Name)
		if err != nil {
			return false, err
		}
		after, err := s.Inspect(ctx, source)
		if err != nil {
			return false, err
		}
		if r.after = after; len(after) != len(r.before) {
			return false, errors.New("its outputs were changed meanwhile")
		}
		for i := range after {
			if !r.acted(r.before[i], after[i]) {
				return false, nil
			}
		}
		renewerLives = r.verb.name == revoke.name && !r.handledInTarget(source)
		return !renewerLives, nil
	})
	if err == nil || ctx.Err() == nil {
		return err
	}
	for _, item := range r.after {
		if !slices.Contains(unexplained, item.State) {
			return fmt.Errorf("%s: %s", item.State, item.Message)
		}
	}
	if renewerLives {
		return errors.New("the earlier tokens, or Latchkey's own, may still work in the target: see its conditions. The request stands")
	}
	return fmt.Errorf("waited %s for Latchkey, which did not act: check that it is running. The request stands", duration.Format(timeout))
}

// handledInTarget reports whether a revocation has also reached what no output shows, such as the renewer.
func (r *request) handledInTarget(source inventory.Source) bool {
	target := source.Access().Status.Target
	// Someone else may have revoked since.
	latest := cmp.Or(source.Object.GetAnnotations()[v1alpha1.AnnotationRevoke], r.value)
	return target == nil || target.LastHandledRevoke == latest || target.LastHandledRevoke == r.value
}

// acted reports whether Latchkey has done its part for one credential.
func (r *request) acted(before, after inventory.Item) bool {
	reissued := after.Token().Reveal() != before.Token().Reveal() && after.Token().Reveal() != "" && !after.IsZero()
	// Without the record, a stopped state is Latchkey's word that the tokens are dead.
	stopped := after.IsZero() && after.State.Stopped()
	replaced := after.Anchor.UID != before.Anchor.UID
	switch {
	case r.verb.name == revoke.name && r.verb.issues:
		// A source that is refused gets no new token, and its old ones are dead all the same.
		refused := after.Anchor.UID != "" && !after.Anchor.State.Live && after.Anchor.Problem != nil && after.State != reason.Pending
		return stopped || refused || (reissued && (replaced || after.IssuedBecause == reason.RevokeRequested))
	case r.verb.kills:
		return stopped
	case r.verb.name == rotate.name:
		return reissued
	default:
		return reissued || (!before.IsZero() && after.State == inventory.Ready)
	}
}

// prove tries the old and the new tokens.
func (s *session) prove(ctx context.Context, r *request) error {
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
	for i, after := range r.after {
		if old := r.before[i].Token(); r.verb.kills && old.Reveal() != "" {
			if err := expect(after, old, false, "was revoked, but still works"); err != nil {
				return err
			}
		}
		if r.verb.issues && !after.IsZero() {
			// Latchkey has tried a workload token before it published it, and a tenant cannot.
			if err := expect(after, after.Token(), true, "is new, but does not work"); err != nil && !errors.Is(err, inventory.ErrNoReview) {
				return err
			}
		}
	}
	return nil
}

func (r *request) result(dryRun bool) string {
	switch {
	case dryRun:
		return r.verb.done + " (dry run)"
	case !r.verb.kills:
		return r.verb.done + ": it has a working token"
	}
	for _, item := range r.after {
		if item.IsZero() {
			return fmt.Sprintf("%s: the old tokens are rejected, and it has no new one (%s)", r.verb.done, item.State)
		}
	}
	return r.verb.done + ": the old tokens are rejected, and it has a working new one"
}
