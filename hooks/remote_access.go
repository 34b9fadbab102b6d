package hooks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	hook "github.com/latchkey-dev/latchkey/internal/binding"
	"github.com/latchkey-dev/latchkey/internal/capability/access"
	"github.com/latchkey-dev/latchkey/internal/capability/access/remote"
	"github.com/latchkey-dev/latchkey/internal/engine/batch"
	"github.com/latchkey-dev/latchkey/internal/engine/credential"
	"github.com/latchkey-dev/latchkey/internal/engine/rotation"
	"github.com/latchkey-dev/latchkey/internal/kube/naming"
	"github.com/latchkey-dev/latchkey/internal/settings"
)

// RemoteAccess serves each ClusterAccess that has a target. It has a queue of
// its own, so that no other cluster can delay this one's credentials.
var RemoteAccess = hook.Hook{
	Name: "remote-access",
	Bindings: append(hook.CredentialBindings(v1alpha1.CapabilityRemote),
		hook.Ledgers(v1alpha1.CapabilityRemote), hook.Guard(access.Guarded).Enforcement(), remoteAccesses),
	Handle: serveRemoteAccess,
}

var remoteAccesses = hook.Binding[clusterAccess]{
	Name: "cluster-accesses", Kind: localAccesses.Kind, Reads: localAccesses.Reads, Limit: localAccesses.Limit,
	Filter: func(object *unstructured.Unstructured) (clusterAccess, bool) {
		filtered := filterClusterAccess(object)
		return filtered, filtered.Spec.Target != nil
	},
}

// serveRemoteAccess gives each target a turn. While one is slow, it looks for the others' work itself.
func serveRemoteAccess(ctx context.Context, in *hook.Input) error {
	reports := &remoteReports{latest: map[string][]credential.Status{}}
	turns, err := remoteTurns(ctx, in, reports)
	if err != nil {
		return err
	}
	batch.Attend(ctx, turns, func(ctx context.Context) ([]batch.Turn, bool) {
		ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
		defer cancel()
		fresh, err := in.Refresh(ctx)
		if err != nil {
			return nil, !errors.Is(err, hook.ErrOvertaken)
		}
		more, _ := remoteTurns(ctx, fresh, reports)
		return more, true
	})
	in.Report(reports.now, slices.Concat(slices.Collect(maps.Values(reports.latest))...))
	return nil
}

func remoteTurns(ctx context.Context, in *hook.Input, reports *remoteReports) (turns []batch.Turn, err error) {
	run, err := in.Start(ctx, v1alpha1.CapabilityRemote)
	if err != nil {
		return nil, err
	}
	objects, ledgers := hook.OldestFirst(remoteAccesses.All(in)), in.Ledgers(v1alpha1.CapabilityRemote)
	targets := remote.NewTargets(run, in.Connect, ledgers)
	var requests []credential.Request
	for i, a := range admit(ctx, in, v1alpha1.CapabilityRemote, objects, ledgers) {
		if invalid := access.CheckTarget(*a.Spec.Target); invalid != nil {
			a.Terms.Hold, a.Admitted = cmp.Or(a.Terms.Hold, invalid), ""
		}
		target := targets.Add(a, objects[i].remote())
		target.Renewer = renewerTerms(in, a)
		requests = append(requests, target.Requests()...)
	}
	reports.begin(run, requests)

	claims := access.Arbitrate(run, requests)
	for name, target := range targets.All {
		target.Reread = func(ctx context.Context) (remote.Object, error) {
			live, found, err := remoteAccesses.Live(ctx, target.API, "", name)
			if !found {
				return remote.Object{Deleted: true}, err
			}
			return live.remote(), nil
		}
		turns = append(turns, target.Turn(claims, func(statuses []credential.Status) { reports.set(name, statuses) }))
	}
	return turns, nil
}

func renewerTerms(in *hook.Input, a access.Access) rotation.Request {
	ttl := settings.Field{Name: "spec.target.renewerTTL", Text: string(a.Spec.Target.RenewerTTL)}
	lifetime, invalid := in.Settings.RenewerPolicy().Lifetime(ttl, settings.Field{})
	return rotation.Request{Terms: rotation.Terms{SourceUID: a.Terms.SourceUID, Lifetime: lifetime, Rotate: a.Terms.Rotate}, Hold: invalid}
}

func (c clusterAccess) remote() remote.Object {
	return remote.Object{
		Generation: c.Generation, Spec: c.Spec, Status: c.Status, Deleted: c.Deleting, Held: c.Held, Abandoned: c.Abandoned,
		Digest: c.Candidate.Spec, Wish: naming.Digest(string(c.UID), c.Candidate.Spec, c.Revoke, fmt.Sprint(c.Suspended, c.Deleting, c.Abandoned)),
	}
}

// remoteReports has what each target's last turn found, for the metrics.
type remoteReports struct {
	mu     sync.Mutex
	now    time.Time
	latest map[string][]credential.Status
}

// begin goes by the snapshots for each target that has had no turn, since that may not get as far as a report.
func (r *remoteReports) begin(run *credential.Run, requests []credential.Request) {
	r.mu.Lock()
	defer r.mu.Unlock()
	snapshot := map[string][]credential.Status{}
	for _, req := range requests {
		snapshot[req.Source.Name] = append(snapshot[req.Source.Name], run.Status(req))
	}
	maps.Copy(snapshot, r.latest)
	r.now, r.latest = run.Now, snapshot
}

func (r *remoteReports) set(name string, statuses []credential.Status) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.latest[name] = statuses
}
