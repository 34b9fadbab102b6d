package standalone

import (
	"context"
	"net/http"

	"github.com/flant/addon-operator/pkg/app"
	helmresources "github.com/flant/addon-operator/pkg/helm_resources_manager"
	kubeclient "github.com/flant/kube-client/client"
	shellapp "github.com/flant/shell-operator/pkg/app"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/latchkey-dev/latchkey/internal/kube"
)

// trimInformers has addon-operator's informers keep only what the hooks read. They
// would keep whole objects, of any size that a tenant chooses, and they take no transform.
func (o *operator) trimInformers(ctx context.Context) error {
	watched, err := o.watchedLists()
	if err != nil {
		return err
	}
	config := rest.CopyConfig(o.KubeClient().RestConfig())
	config.Wrap(trimming(func(request *http.Request) (trim, bool) {
		found, known := watched[list{request.URL.Path, request.URL.Query().Get("labelSelector")}]
		return found, known
	}))
	trimmed, err := dynamic.NewForConfig(config)
	if err != nil {
		return err
	}
	// The client that the informers share cannot be replaced, but it can be overwritten.
	*o.KubeClient().Dynamic().(*dynamic.DynamicClient) = *trimmed
	return o.trimHelmMonitor(ctx)
}

// list is what an informer asks for, apart from its field selector.
type list struct{ path, labelSelector string }

func (o *operator) watchedLists() (map[list]trim, error) {
	watched := map[list]trim{}
	for _, h := range o.hooks {
		for _, spec := range h.Watches(h.env.Platform) {
			for _, kind := range spec.Kinds() {
				path, err := kube.Path(h.env.API.RESTMapper(), kind, spec.Namespace.In(h.env.Namespace))
				if err != nil {
					return nil, err
				}
				key, kept := list{path, spec.Selector().String()}, spec.Projection
				if other, shared := watched[key]; shared {
					kept = kept.With(other.Projection)
				}
				watched[key] = trim{kind, kept}
			}
		}
	}
	return watched, nil
}

// trimHelmMonitor does the same for the informers with which addon-operator looks for the
// release's objects. Those go by a label that anyone can set, and read only metadata.
func (o *operator) trimHelmMonitor(ctx context.Context) error {
	monitor := kubeclient.New(kubeclient.WithLogger(o.Logger))
	monitor.WithRateLimiterSettings(app.HelmMonitorKubeClientQps, app.HelmMonitorKubeClientBurst)
	if err := monitor.Init(); err != nil {
		return err
	}
	monitor.RestConfig().Wrap(trimming(func(request *http.Request) (trim, bool) {
		return trim{kind: metav1.SchemeGroupVersion.WithKind("PartialObjectMetadata")}, request.URL.Query().Has("labelSelector")
	}))
	manager, err := helmresources.NewHelmResourcesManager(ctx, monitor, o.Logger)
	if err != nil {
		return err
	}
	manager.WithDefaultNamespace(app.Namespace)
	o.HelmResourcesManager.Stop()
	o.HelmResourcesManager = manager
	o.SetupModuleManager(app.ModulesDir, app.GlobalHooksDir, shellapp.TempDir)
	return nil
}
