// Package standalone is the host for any cluster: addon-operator with the hooks
// compiled in and the module's files embedded. Only cmd imports it.
package standalone

import (
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/latchkey-dev/latchkey/internal/capability"
	"github.com/latchkey-dev/latchkey/internal/kube/platform"
	"github.com/latchkey-dev/latchkey/internal/report/version"
	"github.com/latchkey-dev/latchkey/internal/settings"
	"github.com/latchkey-dev/latchkey/internal/settings/schema"
)

type options struct {
	capabilities capability.List
	kubeconfig   string
	namespace    string
	listen       string
	logLevel     slog.Level
	leaderElect  bool
	// settings is the checked content of the settings file, or nil if none was given.
	settings []byte
}

func (o options) rules() settings.Rules {
	return o.capabilities.Rules(platform.Standalone(o.namespace))
}

// Command is the latchkey program.
func Command(capabilities capability.List) *cobra.Command {
	root := &cobra.Command{
		Use:          "latchkey",
		Short:        "Issue, rotate and revoke the credentials that get things into a Kubernetes cluster",
		Version:      version.String(),
		SilenceUsage: true,
	}
	root.CompletionOptions.DisableDefaultCmd = true
	root.AddCommand(runCommand(capabilities))
	return root
}

func runCommand(capabilities capability.List) *cobra.Command {
	opts := options{capabilities: capabilities}
	var settingsFile, logLevel string
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Serve a cluster until stopped",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if opts.logLevel.UnmarshalText([]byte(logLevel)) != nil {
				return fmt.Errorf("--log-level %q is not debug, info, warn or error", logLevel)
			}
			if settingsFile != "" {
				if opts.settings, err = readSettings(settingsFile, opts.rules()); err != nil {
					return err
				}
			}
			ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGTERM, os.Interrupt)
			defer stop()
			if err := run(ctx, opts); ctx.Err() == nil {
				return err
			}
			return nil
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&opts.kubeconfig, "kubeconfig", "", "kubeconfig `file`; by default as kubectl finds it, or else the pod's own account")
	flags.StringVar(&opts.namespace, "namespace", "latchkey", "the module's namespace, created if missing")
	flags.StringVar(&opts.listen, "listen", "127.0.0.1:9650", "`host:port` for /healthz, /readyz, /metrics and /metrics/hooks")
	flags.StringVar(&settingsFile, "settings", "", "YAML `file` that replaces the settings in the cluster at start")
	flags.StringVar(&logLevel, "log-level", "info", "debug, info, warn or error")
	flags.BoolVar(&opts.leaderElect, "leader-elect", false, "serve only while holding the Lease latchkey, so that several replicas can run")
	return cmd
}

func readSettings(file string, rules settings.Rules) ([]byte, error) {
	text, err := os.ReadFile(file) //nolint:gosec // The user names this file.
	if err != nil {
		return nil, err
	}
	clean, err := schema.Clean(text, rules)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	return clean, nil
}
