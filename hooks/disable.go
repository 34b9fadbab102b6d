package hooks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/latchkey-dev/latchkey/internal/binding"
	"github.com/latchkey-dev/latchkey/internal/capability"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
)

// disable revokes what the module issued, once that has been disabled. It runs each
// capability's own hooks as if the capability had been turned off. It fails while
// anything is left in this cluster, and the host then runs it again.
func disable(capabilities capability.List) binding.Hook {
	inOrder := capabilities.WithTokens()
	slices.SortStableFunc(inOrder, func(a, b capability.Descriptor) int { return cmp.Compare(delay(a), delay(b)) })
	return binding.Hook{Name: "disable", When: binding.AfterDelete, Handle: func(ctx context.Context, in *binding.Input) (err error) {
		for _, d := range inOrder {
			var left error
			for _, h := range d.Hooks() {
				left = errors.Join(left, finish(ctx, in, h))
			}
			if d.Records != record.ForRemote {
				err = errors.Join(err, left)
			} else if left != nil {
				// The host does nothing else until this hook succeeds, so no other cluster may fail it.
				in.Log.Error("tokens for other clusters may still work: run `kubectl latchkey purge`", "error", left)
			}
		}
		return err
	}}
}

// delay ranks a capability by how much others than the cluster's admins can hold it up.
func delay(d capability.Descriptor) int {
	switch {
	case d.Records == record.ForRemote:
		return 3
	case d.Records == record.BesideSecret:
		return 2
	case d.Kind.Namespaced:
		return 1
	default:
		return 0
	}
}

// finish repeats a hook, whose runs are short, for as long as that gets anywhere. It waits only
// for what was there after the first run, or a tenant could keep it going by forging more records.
func finish(ctx context.Context, in *binding.Input, h capability.Hosted) error {
	var owed sets.Set[string]
	for {
		if err := in.RunLive(ctx, h.Hook); err != nil {
			return fmt.Errorf("%s: %w", h.Name, err)
		}
		left := sets.New[string]()
		for _, list := range h.Leftovers {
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
