package hooks

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	hook "github.com/latchkey-dev/latchkey/internal/binding"
	"github.com/latchkey-dev/latchkey/internal/capability/access/remote"
)

// Disable revokes what the module issued, once that has been disabled. It runs each
// capability's own hook as if the capability had been turned off. It fails while
// anything is left in this cluster, and the host then runs it again.
var Disable = hook.Hook{Name: "disable", When: hook.AfterDelete, Handle: revokeEverything}

// leftovers lists live what a hook has yet to remove, in words that differ for each object.
type leftovers func(context.Context, *hook.Input) ([]string, error)

func revokeEverything(ctx context.Context, in *hook.Input) error {
	err := errors.Join(
		finish(ctx, in, ClusterAccess, liveRecords(v1alpha1.CapabilityAccess), madeObjects(v1alpha1.CapabilityAccess)),
		finish(ctx, in, NodeTokens, liveRecords(v1alpha1.CapabilityNode), joinTokens),
		finish(ctx, in, NodeApproval, pendingRequests),
		finish(ctx, in, Invitations, liveRecords(v1alpha1.CapabilityInvitation), madeObjects(v1alpha1.CapabilityInvitation)),
		finish(ctx, in, WorkloadTokens, liveRecords(v1alpha1.CapabilityWorkload)),
	)
	// The host does nothing else until this hook succeeds, so no other cluster may fail it.
	if left := finish(ctx, in, RemoteAccess, liveRecords(v1alpha1.CapabilityRemote)); left != nil {
		in.Log.Error("tokens for other clusters may still work: run `kubectl latchkey purge`", "error", left)
	}
	return err
}

// finish repeats a hook, whose runs are short, for as long as that gets anywhere. It waits only
// for what was there after the first run, or a tenant could keep it going by forging more records.
func finish(ctx context.Context, in *hook.Input, h hook.Hook, lists ...leftovers) error {
	var owed sets.Set[string]
	for {
		if err := in.RunLive(ctx, h); err != nil {
			return fmt.Errorf("%s: %w", h.Name, err)
		}
		left := sets.New[string]()
		for _, list := range lists {
			found, err := list(ctx, in)
			if err != nil {
				return fmt.Errorf("%s: %w", h.Name, err)
			}
			left.Insert(found...)
		}
		if owed != nil {
			left = left.Intersection(owed)
		}
		switch left.Len() {
		case 0:
			return nil
		case owed.Len():
			return fmt.Errorf("%s: %d left to remove, such as %s: the Events and the log have the cause", h.Name, left.Len(), sets.List(left)[0])
		}
		owed = left
	}
}

// liveRecords leaves out the renewers, which stay so that Latchkey can return to its targets.
func liveRecords(capability v1alpha1.Capability) leftovers {
	return func(ctx context.Context, in *hook.Input) (left []string, err error) {
		records, err := hook.Records(capability).List(ctx, in)
		for _, rec := range records {
			if rec.State.Live && rec.ID != remote.RenewerID(rec.Source, in.Namespace) {
				left = append(left, fmt.Sprintf("the tokens in Secret %s (record %s)", rec.Secret, rec.UID))
			}
		}
		return left, err
	}
}

func madeObjects(capability v1alpha1.Capability) leftovers {
	return func(ctx context.Context, in *hook.Input) (left []string, err error) {
		ledgers, err := hook.Ledgers(capability).List(ctx, in)
		for _, ledger := range ledgers {
			for _, made := range ledger.Made {
				left = append(left, made.String())
			}
		}
		return left, err
	}
}

// joinTokens leaves out those that have expired, which the patch collector deletes after the run.
func joinTokens(ctx context.Context, in *hook.Input) (left []string, err error) {
	now, nowErr := in.Now(ctx)
	tokens, err := bootstrapTokens.List(ctx, in)
	for _, token := range tokens {
		if !token.Expired(now) {
			left = append(left, "bootstrap token "+token.ID)
		}
	}
	return left, cmp.Or(nowErr, err)
}

func pendingRequests(ctx context.Context, in *hook.Input) (left []string, err error) {
	names, err := pendingJoins.List(ctx, in)
	for _, name := range names {
		left = append(left, "certificate request "+name)
	}
	return left, err
}
