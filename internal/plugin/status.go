package plugin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/latchkey-dev/latchkey/internal/plugin/inventory"
)

func (s *session) status() *cobra.Command {
	var output format
	var everywhere, check bool
	cmd := &cobra.Command{
		Use:   "status",
		Short: "List every credential, and every source that is refused one",
		Long: "List every credential, and every source that is refused one, with problems first.\n\n" +
			"It covers the current namespace and the cluster-scoped sources. With -n it covers only what is published in that namespace.",
		Args: cobra.NoArgs,
		RunE: s.run(func(ctx context.Context, _ []string) error {
			scope := inventory.Scope{Namespace: s.Namespace, ClusterWide: !s.explicit}
			if everywhere {
				s.ignoreNamespace("--all-namespaces is given too")
				scope = inventory.Scope{}
			}
			items, unseen, err := s.Survey(ctx, scope)
			if err != nil {
				return err
			}
			if err := s.printItems(items, output); err != nil {
				return err
			}
			for _, failure := range unseen {
				s.progress("Warning: refused sources may be missing: %v", failure)
			}
			// A tenant may not read the settings, and is not answerable for them.
			mistake, err := s.Mistake(ctx)
			if err != nil && !apierrors.IsForbidden(err) {
				return err
			}
			if mistake != "" {
				s.progress("Warning: %s", mistake)
			}
			guess, err := s.AddressGuess(ctx)
			if err != nil && !apierrors.IsForbidden(err) {
				return err
			}
			if guess.Server != "" {
				s.progress("Warning: %s", guess.Warning().Message)
			}
			total := len(items)
			troubled := len(slices.DeleteFunc(items, func(item inventory.Item) bool { return !item.Troubled() }))
			switch {
			case check && troubled > 0:
				return fmt.Errorf("%d of %d credentials have a problem", troubled, total)
			case check && mistake != "":
				return errors.New("the settings have a mistake")
			case check && len(unseen) > 0:
				return errors.New("not everything could be checked")
			default:
				return nil
			}
		}),
	}
	output.addTo(cmd)
	cmd.Flags().BoolVarP(&everywhere, "all-namespaces", "A", false, "cover the whole cluster")
	cmd.Flags().BoolVar(&check, "check", false, "exit non-zero if anything has a problem")
	return cmd
}

func (s *session) printItems(items []inventory.Item, output format) error {
	return show(s.Out, output, append([]inventory.Item{}, items...), func(t *table) {
		if len(items) == 0 {
			s.progress("No credentials found.")
			return
		}
		columns := 7
		if output == "wide" {
			columns = 9
		}
		t.row(plain, []string{"SOURCE", "SECRET", "STATE", "RENEWS IN", "EXPIRES IN", "ENDS IN", "LAST LOGIN", "ISSUED BECAUSE", "MESSAGE"}[:columns]...)
		for _, item := range items {
			t.row(colourOf(item), []string{
				strings.ToLower(item.Source.Kind) + "/" + item.Source.Name, item.Where(), string(item.State),
				renewsIn(item), until(item.ExpiresAt, item.Now), until(item.EndsAt, item.Now), lastLogin(item),
				cmp.Or(string(item.IssuedBecause), "-"), item.Message,
			}[:columns]...)
		}
	})
}

// renewsIn shows no renewal of a token that lasts until its source ends.
func renewsIn(item inventory.Item) string {
	if !item.EndsAt.IsZero() && !item.RenewAt.Before(item.EndsAt) {
		return "-"
	}
	return until(item.RenewAt, item.Now)
}

func lastLogin(item inventory.Item) string {
	if item.LastLogin == nil {
		return "-"
	}
	return stamp(item.LastLogin.At.Time)
}

func colourOf(item inventory.Item) string {
	switch {
	case item.Troubled():
		return red
	case item.State == inventory.Ready:
		return green
	default:
		return yellow
	}
}
