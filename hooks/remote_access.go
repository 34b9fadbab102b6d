package hooks

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/access"
	"github.com/latchkey-dev/latchkey/internal/batch"
	"github.com/latchkey-dev/latchkey/internal/condition"
	"github.com/latchkey-dev/latchkey/internal/credential"
	"github.com/latchkey-dev/latchkey/internal/hook"
	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/record"
	"github.com/latchkey-dev/latchkey/internal/remote"
	"github.com/latchkey-dev/latchkey/internal/rotation"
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

func serveRemoteAccess(ctx context.Context, in *hook.Input) error {
	run, err := in.Start(ctx, v1alpha1.CapabilityRemote)
	if err != nil {
		return err
	}
	objects := hook.OldestFirst(remoteAccesses.All(in))
	targets := findTargets(ctx, in, run, objects)
	var jobs []batch.Job
	for _, target := range targets {
		defer target.Disconnect()
		jobs = append(jobs, target.Job())
	}
	batch.RunRemote(ctx, jobs)

	run.Revoke = func(ctx context.Context, anchor credential.Anchor) error {
		return targets[anchor.Source.Name].Revoke(ctx, anchor)
	}
	run.Wanted = func(ctx context.Context, id record.ID) (bool, error) {
		if targets[id.Source.Name].AwaitsSource() {
			return true, nil
		}
		if isRenewer, needed, err := targets[id.Source.Name].Renews(ctx, id); isRenewer {
			return needed, err
		}
		object, found, err := remoteAccesses.Live(ctx, in.API, "", id.Source.Name)
		return found && !object.Deleting && access.Publishes(object.Spec, id.Secret), err
	}
	var requests []credential.Request
	counts := make([]int, len(objects))
	for i, object := range objects {
		own := targets[object.Name].Requests()
		requests, counts[i] = append(requests, own...), len(own)
	}
	access.Arbitrate(run, requests)
	statuses := run.Reconcile(ctx, requests, releaseJobs(in, objects, targets)...)
	in.Report(run.Now, statuses)

	for i, object := range objects {
		conditions := condition.From(object.Status.Conditions, object.Generation, run.Now)
		if status, current := targets[object.Name].Status(conditions, object.Generation, statuses[:counts[i]]); current {
			hook.SetStatus(ctx, in, object.Source, object.Status, status)
		}
		statuses = statuses[counts[i]:]
	}
	return nil
}

// findTargets has a target, by name, for each source and for all that is left of any other.
func findTargets(ctx context.Context, in *hook.Input, run *credential.Run, objects []clusterAccess) map[string]*remote.Target {
	ledgers, targets := in.Ledgers(v1alpha1.CapabilityRemote), map[string]*remote.Target{}
	targetOf := func(source record.Source) *remote.Target {
		if targets[source.Name] == nil {
			target := &remote.Target{Run: run, Connect: in.Connect, Access: access.Access{Source: source}, Ledger: ledgers[source.String()], Deleted: true}
			target.Confirm = func(ctx context.Context) (bool, error) { return confirmTarget(ctx, in, target) }
			targets[source.Name] = target
		}
		return targets[source.Name]
	}
	for i, a := range admit(ctx, in, v1alpha1.CapabilityRemote, objects, ledgers) {
		target := targetOf(a.Source)
		target.Access, target.Deleted, target.Abandoned = a, objects[i].Deleting, objects[i].Abandoned
		target.Held = objects[i].Held
		lifetime, invalid := in.Settings.RenewerPolicy().Lifetime(
			settings.Field{Name: "spec.target.renewerTTL", Text: string(a.Spec.Target.RenewerTTL)}, settings.Field{})
		target.Renewer = rotation.Request{Terms: rotation.Terms{SourceUID: a.Terms.SourceUID, Lifetime: lifetime, Rotate: a.Terms.Rotate}, Hold: invalid}
	}
	for _, ledger := range ledgers {
		targetOf(ledger.Source)
	}
	for _, anchor := range run.Records {
		target := targetOf(anchor.Source)
		target.Anchors = append(target.Anchors, *anchor)
	}
	return targets
}

// confirmTarget checks the snapshot before a visit, and holds the source before anything is made for it.
func confirmTarget(ctx context.Context, in *hook.Input, target *remote.Target) (bool, error) {
	live, found, err := remoteAccesses.Live(ctx, in.API, "", target.Access.Source.Name)
	if alive := found && !live.Deleting; err != nil || !alive {
		target.Deleted = target.Deleted || err == nil
		return err == nil, err
	}
	if target.Deleted || live.UID != target.Access.Source.UID {
		return false, nil
	}
	if !live.Held {
		err = remote.SetFinalizer(ctx, in.API, live.Source, controllerutil.AddFinalizer)
	}
	return err == nil, err
}

func releaseJobs(in *hook.Input, objects []clusterAccess, targets map[string]*remote.Target) (jobs []batch.Job) {
	for _, object := range objects {
		if !object.Deleting || !object.Held {
			continue
		}
		jobs = append(jobs, batch.Job{Priority: batch.Change, Do: func(ctx context.Context) {
			finished, err := targets[object.Name].Finished(ctx)
			if finished {
				err = remote.SetFinalizer(ctx, in.API, object.Source, controllerutil.RemoveFinalizer)
			}
			if client.IgnoreNotFound(err) != nil && !kube.Stale(err) {
				in.Log.Warn("could not finish a deletion, and will try again", "source", object.String(), "error", err)
			}
		}})
	}
	return jobs
}
