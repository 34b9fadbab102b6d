package plugin

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/spf13/cobra"

	"github.com/latchkey-dev/latchkey/internal/plugin/inventory"
	"github.com/latchkey-dev/latchkey/internal/plugin/purge"
)

func (s *session) purge() *cobra.Command {
	var yes, dryRun bool
	p := purger{session: s}
	cmd := &cobra.Command{
		Use:   "purge",
		Short: "Revoke and remove all that Latchkey issued, for uninstalling it",
		Long: "Revoke and remove all that Latchkey issued, in remote clusters too. Stop Latchkey first.\n\n" +
			"Sources and Registrations stay. Removing an Argo CD cluster Secret can delete the Applications that were generated from it.",
		Args: cobra.NoArgs,
		RunE: s.run(func(ctx context.Context, _ []string) error {
			if s.explicit {
				return errors.New("purge cannot be limited to a namespace: leave out --namespace, or use suspend --all there")
			}
			items, _, err := s.Survey(ctx, inventory.Scope{})
			if err != nil {
				return err
			}
			// Only a record leads to a Secret that may be removed.
			items = slices.DeleteFunc(items, func(item inventory.Item) bool { return item.Record.UID == "" && !item.Logins() })
			if err := s.printItems(items, ""); err != nil || dryRun {
				return err
			}
			if err := s.awaitNoLeader(ctx); err != nil {
				return err
			}
			if !yes {
				if err := s.confirm("These tokens will be revoked, and their Secrets, accounts and bindings deleted. Go on?"); err != nil {
					return err
				}
			}
			// A module that was just disabled may still be writing its last records.
			if err = p.removeForGood(ctx); errors.Is(err, errRunning) {
				err = p.removeForGood(ctx)
			}
			if err != nil {
				return err
			}
			if err := purge.Finish(ctx, s.Reader); err != nil {
				return err
			}
			s.progress("Certificates that were obtained with the tokens remain valid.")
			if len(p.abandoned) > 0 {
				_, err = fmt.Fprintf(s.Out, "Nothing is left in this cluster, but tokens for these may still work:\n%v\n", errors.Join(p.abandoned...))
				return err
			}
			_, err = fmt.Fprintln(s.Out, "Nothing that Latchkey issued is left.")
			return err
		}),
	}
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "list what would be removed, and change nothing")
	cmd.Flags().BoolVar(&p.abandon, "abandon", false, "give up on remote clusters that cannot be cleaned, and list what is left in them")
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask first")
	return cmd
}

type purger struct {
	*session
	abandon bool
	// abandoned says what was left in each target that was given up on.
	abandoned []error
}

// removeForGood fails if anything is back by the time that the tokens are dead.
func (s *purger) removeForGood(ctx context.Context) error {
	if err := s.removeAll(ctx); err != nil && !errors.Is(err, errRunning) {
		return err
	}
	s.outlastLoginCache()
	left, err := purge.Find(ctx, s.Reader)
	if left.Count() > 0 {
		return errRunning
	}
	return err
}

func (s *purger) removeAll(ctx context.Context) error {
	var failure error
	for before := math.MaxInt; ; {
		remains, err := purge.Find(ctx, s.Reader)
		left := remains.Count()
		switch {
		case err != nil || left == 0:
			return err
		case left >= before && failure != nil:
			return failure
		case left >= before:
			return errRunning
		}
		s.progress("Removing %d objects...", left)
		abandoned, err := remains.Remove(ctx, s.abandon)
		before, failure, s.abandoned = left, err, append(s.abandoned, abandoned...)
	}
}
