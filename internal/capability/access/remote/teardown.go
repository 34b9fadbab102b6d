package remote

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/engine/account"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/engine/rotation"
	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/report/reason"
)

// patience is how many failures in a row it takes to leave a target uncleaned.
const patience = 3

// teardown cleans the target, or gives up on that once no token can be used there. It is given why there is no link, if so.
func (v *visit) teardown(ctx context.Context, ways *connector, problem *reason.Problem) *reason.Problem {
	digest := v.plan().Digest()
	v.book.Target.LiveUntil = v.lastExpiry()
	if v.link != nil {
		clean := func(ctx context.Context, at site) error { return at.clean(ctx, digest) }
		if problem = v.link.explain(clean(ctx, v.site(v.link))); v.link.byRenewer && beyondRenewer(problem) {
			problem = v.asUser(ctx, ways, problem, clean)
		}
	}
	switch {
	case problem == nil:
	case v.onlyOwnLeft(digest) && (problem.Reason == reason.Unauthorized || (v.link == nil && problem.Reason == reason.Forbidden)):
		// The renewer may have removed itself, or have expired.
		v.Events.Stand(ctx, v.Access.Source.Reference(), reason.TargetAbandoned.Because(
			"the outputs' account and bindings are removed, but the last step was not confirmed: if %s is still in the target, delete it", v.layout().own()))
	case v.waits() && v.purging:
		return problem
	case v.waits():
		return problem.Reason.Because("%s. The deletion waits for the target, or until every token has expired: to end it now, set the annotation %s=true",
			problem.Message, v1alpha1.AnnotationAbandon)
	default:
		return v.abandon(ctx)
	}
	known := &v.book.Target
	v.book.Made, known.Grants, known.Grantable, known.Renewer, known.Closed = nil, nil, nil, "", true
	return nil
}

// onlyOwnLeft reports whether a teardown with this plan has got past all that served the outputs.
func (v *visit) onlyOwnLeft(digest string) bool {
	return v.book.Applied == digest && !slices.ContainsFunc(v.book.Made, func(made record.Made) bool { return !infrastructure(made.Ref) })
}

func (v *visit) waits() bool {
	return !v.Object.Abandoned && (v.purging || v.Now.Before(v.book.Target.LiveUntil) || v.book.Failure.Count < patience)
}

// lastExpiry goes by all that knows of a token, since a record may be lost.
func (v *visit) lastExpiry() time.Time {
	expiries := []time.Time{v.book.Target.LiveUntil}
	for _, rec := range v.Records {
		expiries = append(expiries, rec.State.LiveUntil)
	}
	var times []*metav1.Time
	for _, output := range v.Object.Status.Outputs {
		times = append(times, output.ExpiresAt)
	}
	if target := v.Object.Status.Target; target != nil && target.Renewer != nil {
		times = append(times, target.Renewer.ExpiresAt)
	}
	for _, shown := range times {
		if shown != nil {
			expiries = append(expiries, rotation.Storable(shown.Time))
		}
	}
	return slices.MaxFunc(expiries, time.Time.Compare)
}

// abandon says what is left before it stores that, so that no crash can lose the word.
func (v *visit) abandon(ctx context.Context) *reason.Problem {
	var left []string
	for _, made := range v.book.Made {
		if !infrastructure(made.Ref) {
			left = append(left, made.String())
		}
	}
	problem := reason.TargetAbandoned.Because("left in the target: %s. Delete that namespace there, which owns all the rest and ends every token",
		strings.Join(append(left, v.layout().own().String()), ", "))
	v.Events.Stand(ctx, v.Access.Source.Reference(), problem)
	v.book.Target.Closed, v.book.Failure.Problem = true, problem
	return problem
}

// abandoned is why a closed ledger's tokens may still work, or nil.
func abandoned(ledger record.Ledger) *reason.Problem {
	if ledger.Target.Closed {
		return ledger.Failure.Problem
	}
	return nil
}

// clean removes the account first, which ends the outputs' tokens, and the way in last.
func (s site) clean(ctx context.Context, digest string) error {
	if !s.link.byRenewer {
		if _, ours, err := s.findNamespace(ctx); err != nil || !ours {
			return err
		}
	}
	if err := s.Delete(ctx, s.link, s.account()); err != nil {
		return err
	}
	s.Target.Swept = s.inUse
	mirrored, err := s.readMirror(ctx)
	err = errors.Join(err, s.adoptGrants(ctx, mirrored.Grants), s.dropVisible(ctx, func(ref record.Ref) bool { return !infrastructure(ref) }))
	if err != nil {
		return err
	}
	s.Applied = digest
	if err := s.Save(ctx); err != nil {
		return err
	}
	var kept []account.Object
	if s.link.byRenewer {
		kept = s.rights(nil)
	}
	if err := s.dropRights(ctx, kept); err != nil {
		return err
	}
	// Its finalizers are other controllers', and stay.
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.namespace, UID: s.Target.NamespaceUID}}
	if err := kube.Delete(ctx, s.link, namespace); err != nil {
		return fmt.Errorf("cannot delete %s: %w", s.own(), err)
	}
	// The namespace takes the renewer with it anyway, but only after some seconds.
	_ = s.Remove(ctx, s.link, isRenewer)
	return nil
}
