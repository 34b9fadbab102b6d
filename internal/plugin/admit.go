package plugin

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/printers"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/kube/platform"
	"github.com/latchkey-dev/latchkey/internal/plugin/inventory"
	"github.com/latchkey-dev/latchkey/internal/report/reason"
)

var admit = verb{done: "admitted", annotation: v1alpha1.AnnotationAdmitted, issues: true}

func (s *session) admit() *cobra.Command {
	var o selection
	cmd := &cobra.Command{
		Use:               "admit (KIND/NAME ... | [KIND] -l SELECTOR | [KIND] --all)",
		Short:             "Show what objects from before their admission policy ask for, and admit them",
		ValidArgsFunction: s.completeSources,
		RunE: s.run(func(ctx context.Context, args []string) error {
			operations, err := s.admissions(ctx, o, args)
			if err != nil {
				return err
			}
			if len(operations) == 0 {
				s.progress("Nothing is waiting to be admitted.")
				return nil
			}
			for _, op := range operations {
				view := describe(op.Source, op.before, platform.Of(s.Home))
				if err := show(s.Out, "", view, view.printRequest); err != nil {
					return err
				}
			}
			// Whoever names an object has chosen it. A selection can hold a stranger's, so a script must say --yes.
			if (printers.IsTerminal(s.In) || o.picks()) && !o.yes && !o.dryRun {
				if err := s.confirm("Admit what is shown, on your own authority?"); err != nil {
					return err
				}
			}
			return s.perform(ctx, admit, operations, o, func(ctx context.Context, op *operation) error {
				// The lock admits the spec that was shown, and no later one.
				return s.annotate(ctx, op.Source, admit.annotation, op.value, o.dryRun, client.MergeFromWithOptimisticLock{})
			})
		}),
	}
	o.addPickFlags(cmd)
	o.addWaitFlags(cmd)
	return cmd
}

// admissions are for the sources that are named, or for those of a selection that wait to be admitted.
func (s *session) admissions(ctx context.Context, o selection, args []string) (operations []*operation, err error) {
	sources, err := s.choose(ctx, o, args)
	if err != nil && !errors.Is(err, errNoMatch) {
		return nil, err
	}
	s.ignoreNamespaceFor(sources...)
	for _, source := range sources {
		guard := source.Capability.Guard
		if guard == nil || guard.BuiltIn {
			if o.picks() {
				continue
			}
			return nil, s.needsNoAdmitting()
		}
		items, err := s.Inspect(ctx, source)
		if err != nil {
			return nil, err
		}
		if o.picks() && !slices.ContainsFunc(items, func(item inventory.Item) bool { return item.State == reason.NotAdmitted }) {
			continue
		}
		for _, item := range items {
			if item.Unread != nil {
				return nil, fmt.Errorf("the result could not be confirmed: %w", item.Unread)
			}
		}
		policy, err := guard.Read(ctx, s.API)
		if err != nil || policy.UID == "" {
			return nil, errors.Join(errors.New("the admission policy, which would check your rights, cannot be read"), err)
		}
		operations = append(operations, &operation{Source: source, verb: admit, value: string(policy.UID), before: items})
	}
	return operations, nil
}

func (s *session) needsNoAdmitting() error {
	var kinds []string
	for _, guard := range s.Capabilities.Guards() {
		if !guard.BuiltIn {
			kinds = append(kinds, "a "+guard.Kind)
		}
	}
	return fmt.Errorf("only %s needs admitting", inventory.OneOf(kinds))
}

func (d description) printRequest(t *table) {
	t.field("Source:", inventory.Argument(d.Source))
	t.field("Asks for:", d.Rights...)
	var secrets []string
	for _, c := range d.Credentials {
		if !c.Logins() {
			secrets = append(secrets, "Secret "+c.Secret.String())
		}
	}
	t.field("Logins:", d.Logins...)
	t.field("Published in:", secrets...)
}
