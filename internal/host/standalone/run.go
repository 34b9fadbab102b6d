package standalone

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/latchkey-dev/latchkey/hooks"
	"github.com/latchkey-dev/latchkey/internal/binding"
	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/kube/probe"
	"github.com/latchkey-dev/latchkey/internal/report/version"
)

func run(ctx context.Context, opts options) error {
	// Helm and addon-operator each load the kubeconfig for themselves.
	if opts.kubeconfig != "" {
		if err := os.Setenv(clientcmd.RecommendedConfigPathEnvVar, opts.kubeconfig); err != nil {
			return err
		}
	}
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = opts.kubeconfig
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, nil).ClientConfig()
	if err != nil {
		return fmt.Errorf("load the kubeconfig: %w", err)
	}
	// This reads the CA file before any client does, so that no change falls in between.
	live := probe.Unchanged(config.CAFile)
	api, err := kube.Connect(config, opts.capabilities.Kinds()...)
	if err != nil {
		return fmt.Errorf("load the kubeconfig: %w", err)
	}
	if err := refuseDeckhouse(ctx, api); err != nil {
		return err
	}
	log := slog.New(slog.NewJSONHandler(os.Stdout, &slog.HandlerOptions{Level: opts.logLevel}))
	env := binding.Env{Rules: opts.rules(), API: api, Connect: kube.Connect, Log: log}

	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", opts.listen)
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "latchkey-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	operator, err := newOperator(ctx, env, hooks.All(opts.capabilities), opts.logLevel, dir)
	if err != nil {
		return err
	}
	server := &http.Server{Handler: operator.endpoints(live), ReadHeaderTimeout: 10 * time.Second}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	defer server.Close()

	env.Log.Info("starting", "version", version.String(), "server", config.Host, "namespace", opts.namespace, "listen", listener.Addr().String())
	if err := createIfAbsent(ctx, api, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: opts.namespace}}); err != nil {
		return fmt.Errorf("create namespace %q: %w", opts.namespace, err)
	}
	serve := func(ctx context.Context) error {
		operator.standby.Store(false)
		if err := prepare(ctx, api, opts); err != nil {
			return err
		}
		if err := operator.start(ctx); err != nil {
			return err
		}
		defer operator.Stop()
		select {
		case <-ctx.Done():
			env.Log.Info("stopping")
			return nil
		case err := <-failed:
			return err
		}
	}
	if opts.leaderElect {
		return lead(ctx, config, env, &operator.standby, serve)
	}
	return serve(ctx)
}
