package plugin

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/latchkey-dev/latchkey/internal/kube/platform"
	"github.com/latchkey-dev/latchkey/internal/settings"
	"github.com/latchkey-dev/latchkey/internal/settings/schema"
)

func (s *session) settings() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "settings",
		Short: "Show, change or check Latchkey's settings",
		Args:  cobra.NoArgs,
		// Without this, a misspelt subcommand would succeed.
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(s.getSettings(), s.setSettings(), s.checkSettings())
	return cmd
}

func (s *session) getSettings() *cobra.Command {
	var inForce bool
	cmd := &cobra.Command{
		Use:   "get",
		Short: "Print the settings that are stored, and fail if they have a mistake",
		Args:  cobra.NoArgs,
		RunE: s.run(func(ctx context.Context, _ []string) error {
			s.ignoreNamespace("the settings are the whole cluster's")
			given, err := s.Settings(ctx)
			switch {
			case err != nil:
				return err
			case inForce && given.InForce.Problem == nil:
				err = writeSettings(s.Out, given.InForce)
			case !inForce:
				_, err = fmt.Fprintln(s.Out, cmp.Or(strings.TrimRight(string(given.Text), "\n"), "{}"))
			}
			if mistake := given.Checked.Mistake; mistake != nil {
				return mistake
			}
			return err
		}),
	}
	cmd.Flags().BoolVar(&inForce, "in-force", false, "print those that Latchkey goes by, with their defaults")
	return cmd
}

func writeSettings(out io.Writer, all settings.Settings) error {
	encoded, err := json.Marshal(all)
	if err != nil {
		return err
	}
	section, err := schema.Read(encoded)
	schema.DropEmpty(section)
	return cmp.Or(err, writeYAML(out, section))
}

func (s *session) checkSettings() *cobra.Command {
	var deckhouse bool
	cmd := &cobra.Command{
		Use:   "check FILE",
		Short: "Check settings in a file, or with - on stdin, without a cluster",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			cmd.InheritedFlags().VisitAll(func(flag *pflag.Flag) {
				if flag.Changed {
					s.ignoring("--"+flag.Name, "check contacts no cluster")
				}
			})
			on := platform.Standalone("latchkey")
			if deckhouse {
				on = platform.Deckhouse
			}
			text, err := s.readFile(args[0])
			if err != nil {
				return err
			}
			if _, err := schema.Clean(text, s.Capabilities.Rules(on)); err != nil {
				return fmt.Errorf("%s: %w", args[0], err)
			}
			_, err = fmt.Fprintln(s.Out, "The settings are valid.")
			return err
		},
	}
	cmd.Flags().BoolVar(&deckhouse, "deckhouse", false, "also refuse what Deckhouse cannot have")
	return cmd
}

func (s *session) readFile(name string) ([]byte, error) {
	if name == "-" {
		return io.ReadAll(s.In)
	}
	return os.ReadFile(name) //nolint:gosec // The user names this file.
}
