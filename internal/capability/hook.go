package capability

import (
	"context"
	"fmt"
	"slices"

	"github.com/latchkey-dev/latchkey/internal/binding"
	"github.com/latchkey-dev/latchkey/internal/binding/watch"
	"github.com/latchkey-dev/latchkey/internal/engine/credential"
)

// Hook is one of a capability's hooks.
type Hook struct {
	Name string
	// Bindings are those that Handle reads, apart from the Sources and from what a Pass reads for it.
	Bindings []binding.Watch
	// Handle returns the credentials to report in the metrics.
	Handle func(context.Context, *Pass) (credential.Statuses, error)
	// Leftovers, if set, adds to the records and the accounts that disabling waits for.
	Leftovers Leftovers
}

// Leftovers lists live what a hook has yet to remove, in words that differ for each object.
type Leftovers func(context.Context, *binding.Input) ([]string, error)

// Hosted is a hook as the hosts take it.
type Hosted struct {
	binding.Hook
	// Leftovers are all that must be gone before disabling is over.
	Leftovers []Leftovers
}

// Hooks are the capability's Hook, and then its Helpers.
func (d Descriptor) Hooks() []Hosted {
	main := d.host(d.Hook)
	if d.Tokens != nil {
		main.Bindings = slices.Concat(d.sharedBindings(), main.Bindings, d.Sources.Bindings())
		main.Leftovers = append(main.Leftovers, d.liveRecords)
		if d.Accounts != nil {
			main.Leftovers = append(main.Leftovers, d.madeObjects)
		}
	}
	hooks := []Hosted{main}
	for _, helper := range d.Helpers {
		hooks = append(hooks, d.host(helper))
	}
	return hooks
}

func (d Descriptor) host(h Hook) Hosted {
	handle := func(ctx context.Context, in *binding.Input) error {
		p, err := d.newPass(ctx, in)
		if err != nil {
			return err
		}
		statuses, err := h.Handle(ctx, p)
		if err == nil {
			p.report(statuses)
		}
		return err
	}
	hosted := Hosted{Hook: binding.Hook{Name: h.Name, Bindings: append(binding.Quietly(watch.LastingEvents), h.Bindings...), Handle: handle}}
	if h.Leftovers != nil {
		hosted.Leftovers = []Leftovers{h.Leftovers}
	}
	return hosted
}

// sharedBindings are what a Pass reads.
func (d Descriptor) sharedBindings() []binding.Watch {
	watches := watch.CredentialBindings(d.Store(""))
	if d.Accounts != nil {
		watches = append(watches, watch.LedgerBindings(d.Name, d.MadeKinds())...)
	}
	if d.MakesAccounts() {
		watches = append(watches, watch.AccountBindings(d.Name)...)
	}
	switch {
	case d.Guard == nil:
		return watches
	case d.Guard.BuiltIn:
		return append(watches, watch.Guard(*d.Guard).Bindings()...)
	default:
		return append(watches, watch.Guard(*d.Guard).Enforcement())
	}
}

func (d Descriptor) liveRecords(ctx context.Context, in *binding.Input) (left []string, err error) {
	records, err := watch.Records(d.Store(in.Namespace)).List(ctx, in)
	for _, rec := range records {
		stays := d.OutlivesDisabling != nil && d.OutlivesDisabling(rec.ID, in.Namespace)
		if rec.State.Live && !stays {
			left = append(left, fmt.Sprintf("the tokens in Secret %s (record %s)", rec.Secret, rec.UID))
		}
	}
	return left, err
}

func (d Descriptor) madeObjects(ctx context.Context, in *binding.Input) (left []string, err error) {
	ledgers, err := watch.Ledgers(d.Name).List(ctx, in)
	for _, ledger := range ledgers {
		for _, made := range ledger.Made {
			left = append(left, made.String())
		}
	}
	return left, err
}
