package remote

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/latchkey-dev/latchkey/internal/binding"
	"github.com/latchkey-dev/latchkey/internal/binding/watch"
	"github.com/latchkey-dev/latchkey/internal/capability"
	"github.com/latchkey-dev/latchkey/internal/capability/access"
	"github.com/latchkey-dev/latchkey/internal/engine/batch"
	"github.com/latchkey-dev/latchkey/internal/engine/credential"
	"github.com/latchkey-dev/latchkey/internal/engine/rotation"
	"github.com/latchkey-dev/latchkey/internal/kube/naming"
	"github.com/latchkey-dev/latchkey/internal/settings"
)

var hook = capability.Hook{Name: "remote-access", Bindings: []binding.Watch{watch.Ledgers(Name)}, Handle: serve}

var accesses = binding.Binding[access.Object]{
	Name: "cluster-accesses", Kind: access.Local.Kind, Reads: access.Local.Reads, Limit: access.Local.Limit,
	Filter: func(object *unstructured.Unstructured) (access.Object, bool) {
		filtered := access.ObjectOf(object)
		return filtered, filtered.Spec.Target != nil
	},
}

// serve gives each target a turn. While one is slow, it looks for the others' work itself.
func serve(ctx context.Context, p *capability.Pass) (credential.Statuses, error) {
	found := newFindings()
	batch.RunTurns(ctx, turnsOf(p, found), func(ctx context.Context) ([]batch.Turn, bool) {
		ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
		defer cancel()
		fresh, err := p.Refresh(ctx)
		if err != nil {
			p.Log.Debug("skipped: no new turn is started", "error", err)
			return nil, !errors.Is(err, binding.ErrOvertaken)
		}
		return turnsOf(fresh, found), true
	})
	return found.all(), nil
}

func turnsOf(p *capability.Pass, found *findings) (turns []batch.Turn) {
	all := newReconcilers(p.View, p.Connect, p.Ledgers, reread)
	var requests []credential.Request
	for object, desired := range capability.Desires(p, accesses.All(p.Input)) {
		a := access.Admit(p, object, desired)
		if invalid := access.CheckTarget(*a.Spec.Target); invalid != nil {
			a.Desired.Holds.Add(rotation.BadTarget, invalid)
			a.Admitted = ""
		}
		requests = append(requests, all.add(a, objectOf(object), renewerDesired(p.Settings, a)).Requests()...)
	}
	found.assume(p.View, requests)

	claims := access.Arbitrate(p.View, requests)
	for name, one := range all.byName {
		turns = append(turns, one.Turn(claims, func(statuses credential.Statuses) { found.set(name, statuses) }))
	}
	return turns
}

func reread(ctx context.Context, t *reconciler) (Object, error) {
	live, found, err := accesses.Live(ctx, t.API, "", t.Access.Source.Name)
	if !found {
		return Object{Deleted: true}, err
	}
	return objectOf(live), nil
}

// renewerDesired is never turned off, or Latchkey would lock itself out.
func renewerDesired(s settings.Settings, a access.Access) rotation.Desired {
	policy := s.Policy("target", settings.Tokens{Enabled: true, TTL: "7d"}, settings.MinBoundTTL, 0.5)
	lifetime, invalid := policy.Lifetime(settings.Field{Name: "spec.target.renewerTTL", Text: string(a.Spec.Target.RenewerTTL)}, settings.Field{})
	desired := rotation.Desired{Terms: rotation.Terms{SourceUID: a.Desired.SourceUID, Lifetime: lifetime, Rotate: a.Desired.Rotate}}
	desired.Holds.Add(rotation.BadLifetime, invalid)
	return desired
}

func objectOf(o access.Object) Object {
	return Object{
		Generation: o.Generation, Spec: o.Spec, Status: o.Status, Deleted: o.Deleting, HasFinalizer: o.HasFinalizer, Abandoned: o.Abandoned,
		Digest: o.Candidate.Spec, Revision: naming.Digest(string(o.UID), o.Candidate.Spec, o.Revoke, fmt.Sprint(o.Suspended, o.Deleting, o.Abandoned)),
	}
}
