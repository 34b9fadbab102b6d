package standalone

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/deckhouse/deckhouse/pkg/log"
	metricsstorage "github.com/deckhouse/deckhouse/pkg/metrics-storage"
	addonoperator "github.com/flant/addon-operator/pkg/addon-operator"
	"github.com/flant/addon-operator/pkg/app"
	helmclient "github.com/flant/addon-operator/pkg/helm/client"
	addonmetrics "github.com/flant/addon-operator/pkg/metrics"
	"github.com/flant/addon-operator/pkg/utils/stdliblogtolog"
	"github.com/flant/kube-client/klogtolog"
	shellapp "github.com/flant/shell-operator/pkg/app"
	kubeevents "github.com/flant/shell-operator/pkg/kube_events_manager"
	shellmetrics "github.com/flant/shell-operator/pkg/metrics"
	"github.com/flant/shell-operator/pkg/task/queue"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes"

	"github.com/latchkey-dev/latchkey"
	"github.com/latchkey-dev/latchkey/internal/binding"
	"github.com/latchkey-dev/latchkey/internal/host/helmrelease"
)

// operator is addon-operator, set up to run this one module.
type operator struct {
	*addonoperator.AddonOperator
	metrics, hookMetrics *metricsstorage.MetricStorage
	hooks                []*hosted
	settings             *settingsSource
	started              atomic.Bool
	// standby is true while another replica leads.
	standby atomic.Bool
}

func newOperator(ctx context.Context, env binding.Env, all []binding.Hook, level slog.Level, dir string) (*operator, error) {
	if err := unpack(dir); err != nil {
		return nil, fmt.Errorf("unpack the module: %w", err)
	}
	if err := configure(env.Namespace, dir); err != nil {
		return nil, err
	}
	// addon-operator logs several lines for every tick at Info.
	if level > slog.LevelDebug {
		level = max(level, slog.LevelWarn)
	}
	shellapp.LogLevel = level.String()
	logger := log.NewLogger(log.WithLevel(level))
	log.SetDefault(logger)
	// At debug level client-go would log the bodies of requests.
	klogtolog.InitAdapter(false, logger)
	stdliblogtolog.InitAdapter(logger)

	o := &operator{
		settings:    &settingsSource{env: env},
		metrics:     metricsstorage.NewMetricStorage(metricsstorage.WithLogger(logger)),
		hookMetrics: metricsstorage.NewMetricStorage(metricsstorage.WithLogger(logger), metricsstorage.WithNewRegistry()),
	}
	for _, h := range all {
		o.hooks = append(o.hooks, o.register(h, env, logger))
	}
	registerRebind(o.hooks, logger)
	o.AddonOperator = addonoperator.NewAddonOperator(ctx, o.metrics, o.hookMetrics, addonoperator.WithLogger(logger))
	return o, nil
}

func (o *operator) lookUp(kind schema.GroupVersionKind) error {
	_, err := o.KubeClient().GroupVersionResource(kind.GroupVersion().String(), kind.Kind)
	return err
}

// unpack writes a modules directory in which Latchkey is the only module, and enabled.
func unpack(dir string) error {
	return errors.Join(
		os.CopyFS(filepath.Join(dir, "modules", "900-"+binding.Module), latchkey.Files),
		os.WriteFile(filepath.Join(dir, "modules", "values.yaml"), []byte(binding.Module+"Enabled: true\n"), 0o600),
		os.Mkdir(filepath.Join(dir, "global-hooks"), 0o700),
	)
}

// configure sets the package variables that addon-operator's own flags would.
func configure(namespace, dir string) error {
	app.Namespace = namespace
	app.ModulesDir = filepath.Join(dir, "modules")
	app.GlobalHooksDir = filepath.Join(dir, "global-hooks")
	app.Helm3HistoryMax = 3
	app.AppliedExtenders = "Static,KubeConfig"
	app.HelmMonitorKubeClientQps, app.HelmMonitorKubeClientBurst = 50, 100
	shellapp.TempDir = filepath.Join(dir, "tmp")
	shellapp.DebugUnixSocket = filepath.Join(dir, "debug.socket")
	shellapp.KubeClientQps, shellapp.KubeClientBurst = 200, 400
	shellapp.ObjectPatcherKubeClientQps, shellapp.ObjectPatcherKubeClientBurst = 200, 400
	shellapp.ObjectPatcherKubeClientTimeout = 10 * time.Second

	// Queues are polled. A longer wait delays a new source, and a shorter one costs at rest.
	queue.DefaultWaitLoopCheckInterval, queue.DefaultDelayOnQueueIsEmpty = 125*time.Millisecond, 125*time.Millisecond
	// Each of some seventy informers is polled until it has synced, one after another.
	kubeevents.DefaultSyncTime = 5 * time.Millisecond

	shellmetrics.InitMetrics("addon_operator_")
	addonmetrics.InitMetrics("addon_operator_")
	// Timing each poll of a queue costs more than the poll.
	return errors.Join(os.Setenv("QUEUE_ACTIONS_METRICS", "no"), os.Setenv("FLANT_KUBE_CLIENT_IN_MEMORY_DISCOVERY_CACHE", "true"))
}

func (o *operator) start(ctx context.Context) error {
	clients, err := kubernetes.NewForConfig(o.KubeClient().RestConfig())
	if err != nil {
		return err
	}
	if err := helmrelease.Rename(ctx, o.settings.env.API, clients, app.Namespace, binding.Module, releaseName); err != nil {
		return fmt.Errorf("rename the module's Helm release: %w", err)
	}
	o.settings.clients = clients
	o.SetupKubeConfigManager(o.settings)
	if err := o.Setup(); err != nil {
		return fmt.Errorf("set up addon-operator: %w", err)
	}
	if err := o.trimInformers(ctx); err != nil {
		return fmt.Errorf("set up the informers: %w", err)
	}
	newHelm := o.Helm.NewClientFn
	o.Helm.NewClientFn = func(logger *log.Logger, labels map[string]string) helmclient.HelmClient {
		return ownRelease{newHelm(logger, labels), clients}
	}
	if err := o.Start(ctx); err != nil {
		return fmt.Errorf("start addon-operator: %w", err)
	}
	o.started.Store(true)
	return o.finishDisabling()
}
