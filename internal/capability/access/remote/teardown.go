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

// teardown cleans the target, or gives up on that once no token can be used there. It is given why there is no connection, if so.
func (a *attempt) teardown(ctx context.Context, connector *connector, problem *reason.Problem) *reason.Problem {
	digest := a.plan().Digest()
	a.live.Remote.LiveUntil = a.lastExpiry()
	if a.conn != nil {
		clean := func(ctx context.Context, at inTarget) error { return at.clean(ctx, digest) }
		if problem = a.conn.explain(clean(ctx, a.inTarget(a.conn))); a.conn.byRenewer && beyondRenewer(problem) {
			problem = a.asUser(ctx, connector, problem, clean)
		}
	}
	switch {
	case problem == nil:
	case a.onlyOwnLeft(digest) && (problem.Reason == reason.Unauthorized || (a.conn == nil && problem.Reason == reason.Forbidden)):
		// The renewer may have removed itself, or have expired.
		a.Events.EmitOnce(ctx, a.Access.Source.Reference(), reason.TargetAbandoned.Because(
			"the outputs' account and bindings are removed, but the last step was not confirmed: if %s is still in the target, delete it", a.layout().own()))
	case a.waits() && a.purging:
		return problem
	case a.waits():
		return problem.Reason.Because("%s. The deletion waits for the target, or until every token has expired: to end it now, set the annotation %s=true",
			problem.Message, v1alpha1.AnnotationAbandon)
	default:
		return a.abandon(ctx)
	}
	known := &a.live.Remote
	a.live.Made, known.Grants, known.Grantable, known.Renewer, known.Closed = nil, nil, nil, "", true
	return nil
}

// onlyOwnLeft reports whether a teardown with this plan has got past all that served the outputs.
func (a *attempt) onlyOwnLeft(digest string) bool {
	return a.live.Applied == digest && !slices.ContainsFunc(a.live.Made, func(made record.Made) bool { return !infrastructure(made.Ref) })
}

func (a *attempt) waits() bool {
	return !a.Object.Abandoned && (a.purging || a.Now.Before(a.live.Remote.LiveUntil) || a.live.Failure.Count < patience)
}

// lastExpiry goes by all that knows of a token, since a record may be lost.
func (a *attempt) lastExpiry() time.Time {
	expiries := []time.Time{a.live.Remote.LiveUntil}
	for _, rec := range a.Records {
		expiries = append(expiries, rec.State.LiveUntil)
	}
	var times []*metav1.Time
	for _, output := range a.Object.Status.Outputs {
		times = append(times, output.ExpiresAt)
	}
	if target := a.Object.Status.Target; target != nil && target.Renewer != nil {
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
func (a *attempt) abandon(ctx context.Context) *reason.Problem {
	var left []string
	for _, made := range a.live.Made {
		if !infrastructure(made.Ref) {
			left = append(left, made.String())
		}
	}
	problem := reason.TargetAbandoned.Because("left in the target: %s. Delete that namespace there, which owns all the rest and ends every token",
		strings.Join(append(left, a.layout().own().String()), ", "))
	a.Events.EmitOnce(ctx, a.Access.Source.Reference(), problem)
	a.live.Remote.Closed, a.live.Failure.Problem = true, problem
	return problem
}

// abandoned is why a closed ledger's tokens may still work, or nil.
func abandoned(ledger record.Ledger) *reason.Problem {
	if ledger.Remote.Closed {
		return ledger.Failure.Problem
	}
	return nil
}

// clean removes the account first, which ends the outputs' tokens, and the way in last.
func (s inTarget) clean(ctx context.Context, digest string) error {
	if !s.conn.byRenewer {
		if _, ours, err := s.checkNamespace(ctx); err != nil || !ours {
			return err
		}
	}
	if err := s.DeleteObject(ctx, s.conn, s.account()); err != nil {
		return err
	}
	s.Remote.Swept = s.inUse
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
	if s.conn.byRenewer {
		kept = s.rights(nil)
	}
	if err := s.dropRights(ctx, kept); err != nil {
		return err
	}
	// Its finalizers are other controllers', and stay.
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.namespace, UID: s.Remote.NamespaceUID}}
	if err := kube.Delete(ctx, s.conn, namespace); err != nil {
		return fmt.Errorf("cannot delete %s: %w", s.own(), err)
	}
	// The namespace takes the renewer with it anyway, but only after some seconds.
	_ = s.DeleteObjects(ctx, s.conn, isRenewer)
	return nil
}
