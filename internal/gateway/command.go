// Package gateway trades a proof for a short-lived ServiceAccount token. It is never in the path of API requests, and
// revokes nothing: the hooks say for whom it may ask. It is the one part that faces a network, and imports no SDK.
package gateway

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"

	"github.com/latchkey-dev/latchkey/internal/report/version"
)

type options struct{ kubeconfig, namespace, listen, metricsListen string }

// Command is the latchkey-gateway program.
func Command() *cobra.Command {
	var opts options
	cmd := &cobra.Command{
		Use:          "latchkey-gateway",
		Short:        "Trade the OIDC tokens of CI jobs and pods for short-lived Kubernetes tokens",
		Version:      version.String(),
		Args:         cobra.NoArgs,
		SilenceUsage: true,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGTERM, os.Interrupt)
			defer stop()
			return run(ctx, opts)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&opts.kubeconfig, "kubeconfig", "", "kubeconfig `file`; by default as kubectl finds it, or else the pod's own account")
	flags.StringVar(&opts.namespace, "namespace", "latchkey", "the module's namespace")
	flags.StringVar(&opts.listen, "listen", "127.0.0.1:9651", "`host:port` for /token, /healthz and /readyz, in HTTPS")
	flags.StringVar(&opts.metricsListen, "metrics-listen", "", "`host:port` for /metrics, /healthz and /readyz, in HTTP; by default none")
	return cmd
}

func run(ctx context.Context, opts options) error {
	log := slog.New(slog.NewJSONHandler(os.Stdout, nil))
	klog.SetSlogLogger(log)
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = opts.kubeconfig
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, nil).ClientConfig()
	if err != nil {
		return fmt.Errorf("load the kubeconfig: %w", err)
	}
	logins, err := new(net.ListenConfig).Listen(ctx, "tcp", opts.listen)
	if err != nil {
		return err
	}
	var scrapes net.Listener
	if opts.metricsListen != "" {
		if scrapes, err = new(net.ListenConfig).Listen(ctx, "tcp", opts.metricsListen); err != nil {
			return err
		}
	}
	s, err := start(ctx, config, opts.namespace, log)
	if err != nil {
		return fmt.Errorf("load the kubeconfig: %w", err)
	}
	log.Info("starting", "version", version.String(), "server", config.Host, "namespace", opts.namespace, "listen", logins.Addr().String())
	return s.serve(ctx, logins, scrapes)
}
