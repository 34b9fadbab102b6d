package hooks

import (
	"context"
	"slices"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/hook"
	"github.com/latchkey-dev/latchkey/internal/record"
)

// Disable revokes what the module issued, once that has been disabled. It runs
// each capability's own hook as if the capability had been turned off.
var Disable = hook.Hook{Name: "disable", When: hook.AfterDelete, Handle: revokeEverything}

func revokeEverything(ctx context.Context, in *hook.Input) error {
	in.Settings.Off = true
	for _, capability := range []struct {
		name v1alpha1.Capability
		hook hook.Hook
	}{
		{v1alpha1.CapabilityAccess, ClusterAccess},
		{v1alpha1.CapabilityNode, NodeTokens},
		{v1alpha1.CapabilityInvitation, Invitations},
		{v1alpha1.CapabilityWorkload, WorkloadTokens},
		{v1alpha1.CapabilityRemote, RemoteAccess},
	} {
		if err := runUntilRevoked(ctx, in, capability.name, capability.hook); err != nil {
			return err
		}
	}
	return nil
}

// runUntilRevoked repeats a hook, whose runs are short, for as long as that gets
// anywhere. Renewers stay, and so does a token whose cluster cannot be reached.
func runUntilRevoked(ctx context.Context, in *hook.Input, capability v1alpha1.Capability, h hook.Hook) error {
	for before := -1; ; {
		if err := in.RunLive(ctx, h); err != nil {
			return err
		}
		records, err := in.LiveRecords(ctx, capability)
		live := len(slices.DeleteFunc(records, func(r record.Record) bool { return !r.State.Live }))
		if err != nil || live == 0 || live == before {
			return err
		}
		before = live
	}
}
