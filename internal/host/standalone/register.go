package standalone

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/deckhouse/deckhouse/pkg/log"
	gohook "github.com/flant/addon-operator/pkg/module_manager/go_hook"
	"github.com/flant/addon-operator/pkg/module_manager/models/hooks/kind"
	"github.com/flant/addon-operator/sdk"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/latchkey-dev/latchkey/internal/binding"
	"github.com/latchkey-dev/latchkey/internal/host/hookconfig"
	"github.com/latchkey-dev/latchkey/internal/settings"
)

// hosted is a hook that runs in this process.
type hosted struct {
	binding.Hook
	env   binding.Env
	given func() settings.Settings
	// outcome is that of the last run, and nil before the first.
	outcome atomic.Pointer[error]
	// lookUp fails for a kind that addon-operator's own discovery has not seen yet.
	lookUp func(schema.GroupVersionKind) error
	// bound has the kind that each optional binding now watches.
	bound map[string]schema.GroupVersionKind
	// unbound is set when addon-operator has made the bindings anew.
	unbound atomic.Bool
}

func (o *operator) register(h binding.Hook, env binding.Env, logger *log.Logger) *hosted {
	running := &hosted{Hook: h, env: env, given: o.settings.given, lookUp: o.lookUp, bound: map[string]schema.GroupVersionKind{}}
	config := hookconfig.Of(h, env.Platform)
	config.Logger = logger
	addToRegistry(h.Name, kind.NewGoHook(config, running.run))
	return running
}

// registerRebind has the hooks bind their optional kinds again whenever the
// module is enabled, since that starts them with the bindings they were registered with.
func registerRebind(all []*hosted, logger *log.Logger) {
	config := &gohook.HookConfig{OnStartup: &gohook.OrderedConfig{Order: 10}, Logger: logger}
	addToRegistry("rebind", kind.NewGoHook(config, func(context.Context, *gohook.HookInput) error {
		for _, h := range all {
			h.unbound.Store(true)
		}
		return nil
	}))
}

func (h *hosted) run(ctx context.Context, input *gohook.HookInput) error {
	err := h.Run(ctx, h.env, binding.Exchange{
		Given: h.given(), Snapshots: input.Snapshots, Values: input.Values, PatchCollector: input.PatchCollector, MetricsCollector: input.MetricsCollector,
	})
	h.outcome.Store(&err)
	if errors.Is(err, binding.ErrWaiting) {
		return nil
	} else if err != nil {
		h.env.Log.Error("the run failed, and will be repeated", "hook", h.Name, "error", err)
		return err
	}
	h.rebind(input)
	return nil
}

// rebind switches each optional binding to the version now served, or off.
// Until it does, the hook lists that kind for itself.
func (h *hosted) rebind(input *gohook.HookInput) {
	if h.unbound.Swap(false) {
		clear(h.bound)
	}
	for name, served := range h.Optional(input.Snapshots) {
		if served == h.bound[name] {
			continue
		}
		action := gohook.BindingAction{Name: name, Action: "Disable"}
		if !served.Empty() {
			if h.lookUp(served) != nil {
				continue
			}
			action = gohook.BindingAction{Name: name, Action: "UpdateKind", ApiVersion: served.GroupVersion().String(), Kind: served.Kind}
		}
		*input.BindingActions = append(*input.BindingActions, action)
		h.bound[name] = served
	}
}

// addToRegistry comes last in its file because of the line directive: the
// registry takes the module's name from the path of its caller.
func addToRegistry(name string, goHook *kind.GoHook) {
//line /modules/900-latchkey/hooks/register.go:1
	sdk.Registry().Add(goHook)
	goHook.AddMetadata(&gohook.HookMetadata{Name: name, Path: "/modules/900-latchkey/hooks/" + name})
}
