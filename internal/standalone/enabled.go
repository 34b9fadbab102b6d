package standalone

import (
	"context"
	"time"

	"github.com/flant/addon-operator/pkg/kube_config_manager/backend"
	"github.com/flant/addon-operator/pkg/kube_config_manager/config"
	"github.com/flant/addon-operator/pkg/task"
	shelltask "github.com/flant/shell-operator/pkg/task"

	"github.com/latchkey-dev/latchkey/internal/hook"
)

// flagAware is the ConfigMap as a source of settings. addon-operator acts only
// when a module's checksum changes, and by itself leaves latchkeyEnabled out of that.
type flagAware struct{ backend.ConfigHandler }

func (b flagAware) LoadConfig(ctx context.Context, modules ...string) (*config.KubeConfig, error) {
	loaded, err := b.ConfigHandler.LoadConfig(ctx, modules...)
	coverFlag(loaded)
	return loaded, err
}

func (b flagAware) StartInformer(ctx context.Context, out chan config.Event) {
	events := make(chan config.Event)
	b.ConfigHandler.StartInformer(ctx, events)
	go func() {
		for {
			select {
			case event := <-events:
				coverFlag(event.Config)
				out <- event
			case <-ctx.Done():
				return
			}
		}
	}()
}

func coverFlag(loaded *config.KubeConfig) {
	if loaded == nil {
		return
	}
	for _, module := range loaded.Modules {
		module.Checksum += module.GetEnabled()
	}
}

// disabled reports whether latchkeyEnabled is false.
func (o *operator) disabled() (off bool) {
	o.KubeConfigManager.SafeReadConfig(func(current *config.KubeConfig) {
		module := current.Modules[hook.Module]
		off = module != nil && module.IsEnabled != nil && !*module.IsEnabled
	})
	return off
}

// finishDisabling is for a module that was disabled while Latchkey was down, or
// whose disabling a restart cut short. addon-operator would run no hook for it.
func (o *operator) finishDisabling() error {
	if !o.disabled() {
		return nil
	}
	remove := shelltask.NewTask(task.ModuleDelete).WithQueueName("main").WithLogLabels(map[string]string{"module": hook.Module}).
		WithMetadata(task.HookMetadata{EventDescription: "Operator-Startup", ModuleName: hook.Module})
	return o.TaskService.GetQueueService().AddLastTaskToMain(remove.WithQueuedAt(time.Now()))
}
