package plugin

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/printers"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/kube/platform"
	"github.com/latchkey-dev/latchkey/internal/plugin/inventory"
)

func (s *session) admit() *cobra.Command {
	var o selection
	cmd := &cobra.Command{
		Use:               "admit KIND/NAME",
		Short:             "Show what an object from before its admission policy asks for, and admit it",
		Args:              cobra.RangeArgs(1, 2),
		ValidArgsFunction: s.completeSources,
		RunE: s.run(func(ctx context.Context, args []string) error {
			source, items, err := s.inspect(ctx, args...)
			if err != nil {
				return err
			}
			guard := source.Capability.Guard
			if guard == nil || guard.BuiltIn {
				return s.needsNoAdmitting()
			}
			policy, err := guard.Read(ctx, s.API)
			if err != nil || policy.UID == "" {
				return errors.Join(errors.New("the admission policy, which would check your rights, cannot be read"), err)
			}
			for _, item := range items {
				if item.Unread != nil {
					return fmt.Errorf("the result could not be confirmed: %w", item.Unread)
				}
			}
			view := describe(source, items, platform.Of(s.Home))
			if err := show(s.Out, "", view, view.printRequest); err != nil {
				return err
			}
			if printers.IsTerminal(s.In) && !o.yes && !o.dryRun {
				if err := s.confirm("Admit it, on your own authority?"); err != nil {
					return err
				}
			}
			// The lock admits the spec that was shown, and no later one.
			err = s.annotate(ctx, source, v1alpha1.AnnotationAdmitted, string(policy.UID), o.dryRun, client.MergeFromWithOptimisticLock{})
			if err != nil {
				return err
			}
			op := &operation{Source: source, verb: verb{done: "admitted", issues: true}, before: items}
			if !o.dryRun {
				s.progress("Waiting for Latchkey...")
				ctx, cancel := context.WithTimeout(ctx, o.timeout)
				defer cancel()
				if err := s.awaitLatchkey(ctx, op, o.timeout); err != nil {
					return err
				}
				if err := s.prove(ctx, op); err != nil {
					return err
				}
			}
			_, err = fmt.Fprintln(s.Out, inventory.Argument(source.Source), op.result(o.dryRun))
			return err
		}),
	}
	o.addWaitFlags(cmd)
	return cmd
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
	t.field("Asks for:", d.Rights...)
	var secrets []string
	for _, c := range d.Credentials {
		secrets = append(secrets, "Secret "+c.Secret.String())
	}
	t.field("Published in:", secrets...)
}
