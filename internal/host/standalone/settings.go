package standalone

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"

	"github.com/flant/addon-operator/pkg/kube_config_manager/config"
	"github.com/flant/addon-operator/pkg/utils"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/latchkey-dev/latchkey/internal/binding"
	"github.com/latchkey-dev/latchkey/internal/engine/rotation"
	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/settings"
	"github.com/latchkey-dev/latchkey/internal/settings/schema"
)

// settingsSource is the ConfigMap with the settings. It stands in for addon-operator's own
// reader, which ends the process on a mistake at start and hides one from the hooks later.
// addon-operator learns only whether the module is enabled, and that something has changed.
type settingsSource struct {
	env     binding.Env
	clients kubernetes.Interface

	mu      sync.Mutex
	current settings.Settings
	// last is what to put back if the ConfigMap is deleted, which is no wish for the defaults.
	last    *corev1.ConfigMap
	deleted bool
}

func (s *settingsSource) given() settings.Settings {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.current
}

func (s *settingsSource) take(found *corev1.ConfigMap) *config.KubeConfig {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.current, s.last, s.deleted = schema.CheckConfigMap(found.Data, s.current.Off, s.env.Rules), found, false
	if s.current.Mistake != nil {
		s.env.Log.Error(s.current.Mistake.Message)
	}
	module := utils.NewModuleConfig(binding.Module, nil)
	module.IsEnabled = new(!s.current.Off)
	loaded := config.NewConfig()
	loaded.Modules[binding.Module] = &config.ModuleKubeConfig{ModuleConfig: *module, Checksum: found.ResourceVersion}
	return loaded
}

// LoadConfig makes a ConfigMap that is missing from the last good settings, if there are any.
func (s *settingsSource) LoadConfig(ctx context.Context, _ ...string) (*config.KubeConfig, error) {
	stored, err := kube.Find[corev1.ConfigMap](ctx, s.env.API, s.env.Namespace, settings.KeptName)
	if err != nil {
		return nil, fmt.Errorf("read the last good settings: %w", err)
	}
	kept, found := settings.KeptIn(stored), s.object(nil)
	_, err = controllerutil.CreateOrUpdate(ctx, s.env.API, found, func() error {
		if found.UID != "" || stored == nil {
			return nil
		}
		text, err := schema.Written(kept)
		found.Data = map[string]string{binding.Module: string(text), schema.KeyEnabled: strconv.FormatBool(!kept.Off)}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("read the settings: %w", err)
	}
	s.mu.Lock()
	s.current.Off = kept.Off
	s.mu.Unlock()
	return s.take(found), nil
}

func (s *settingsSource) object(data map[string]string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: s.env.Namespace, Name: settings.Location(s.env.Platform).Name}, Data: data}
}

func (s *settingsSource) StartInformer(ctx context.Context, events chan config.Event) {
	changed := func(object any) { events <- config.Event{Key: "batch", Config: s.take(object.(*corev1.ConfigMap))} }
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewListWatchFromClient(s.clients.CoreV1().RESTClient(), "configmaps", s.env.Namespace,
			fields.OneTermEqualSelector("metadata.name", s.object(nil).Name)),
		ObjectType: &corev1.ConfigMap{},
		Handler: cache.ResourceEventHandlerFuncs{AddFunc: changed, UpdateFunc: func(_, object any) { changed(object) }, DeleteFunc: func(any) {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.deleted = true
		}},
	})
	go informer.Run(ctx.Done())
	go wait.UntilWithContext(ctx, s.putBack, rotation.Tick)
}

func (s *settingsSource) putBack(ctx context.Context) {
	s.mu.Lock()
	deleted, last := s.deleted, s.last.DeepCopy()
	s.mu.Unlock()
	if deleted {
		// Helm refuses to upgrade or install over a ConfigMap that lacks its marks.
		again := s.object(last.Data)
		again.Labels, again.Annotations = last.Labels, last.Annotations
		err := client.IgnoreAlreadyExists(s.env.API.Create(ctx, again))
		s.env.Log.Warn("the ConfigMap with the settings was deleted, and is being put back", "error", err)
	}
}

func (*settingsSource) SaveConfigValues(context.Context, string, utils.Values) (string, error) {
	return "", errors.New("no hook may change the settings")
}
