// Package hook is what Latchkey's hooks share and its hosts run: a hook's
// definition, typed snapshots, and the bindings that every capability needs.
// It imports addon-operator's hook types, and no host.
package hook

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	sdk "github.com/deckhouse/module-sdk/pkg"
	gohook "github.com/flant/addon-operator/pkg/module_manager/go_hook"

	"github.com/latchkey-dev/latchkey/internal/engine/rotation"
	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/kube/platform"
	"github.com/latchkey-dev/latchkey/internal/settings"
)

// Module is the module's name.
const Module = settings.Module

// ErrWaiting ends a run that found nothing wrong, but is not serving yet.
var ErrWaiting = errors.New("waiting")

// MaxOperations is the most that one run gives the patch collector, which may
// make as few as five requests a second while the hook's queue waits.
const MaxOperations = 25

// Hook is an addon-operator Go hook that any host can run.
type Hook struct {
	Name     string
	When     When
	Bindings []Watch
	Handle   func(context.Context, *Input) error
}

// When says what starts a hook.
type When int

const (
	// Ticking hooks run on events and on the tick, and neither hold up Helm nor wait for it.
	Ticking When = iota
	// BeforeHelm hooks write values, and run before Helm and on events.
	BeforeHelm
	// AfterDelete hooks run once the module has been disabled.
	AfterDelete
)

// Env is what a host gives its hooks.
type Env struct {
	platform.Platform
	API kube.API
	// Connect reaches other addresses: a remote cluster, or this one's external one.
	Connect kube.Connector
	Log     *slog.Logger
}

// Exchange is what both hosts' SDKs hand to a hook, and collect from it.
type Exchange struct {
	// Given is the settings as the user has them now, valid or not.
	Given            settings.Settings
	Snapshots        sdk.Snapshots
	Values           sdk.PatchableValuesCollector
	PatchCollector   sdk.PatchCollector
	MetricsCollector sdk.MetricsCollector
}

// Input is one run's view of the world.
type Input struct {
	Exchange
	Env
	// Settings are those in force. They have a Mistake only if there have never been valid ones.
	Settings settings.Settings

	hook     string
	watches  []Spec
	started  time.Time
	statuses int
}

// Run calls the handler.
func (h Hook) Run(ctx context.Context, env Env, exchange Exchange) error {
	env.Log = env.Log.With("hook", h.Name)
	in := &Input{Exchange: exchange, Env: env, hook: h.Name, watches: h.Watches(env.Platform), started: time.Now()}
	in.Given.Off = h.When == AfterDelete
	if err := in.settleSettings(ctx); err != nil {
		return err
	}
	if in.Settings.Problem == nil {
		env.API.SetRate(in.Settings.RequestsPerSecond)
	}
	return h.Handle(ctx, in)
}

// Watches are the hook's bindings on one platform.
func (h Hook) Watches(on platform.Platform) (specs []Spec) {
	for _, watch := range h.Bindings {
		if spec := watch.Spec(); spec.If == nil || spec.If(on) {
			specs = append(specs, spec)
		}
	}
	if h.When != AfterDelete {
		specs = append(specs, KeptSettings.Spec())
	}
	return specs
}

// Config is the hook as addon-operator takes it. Each has its own queue.
func (h Hook) Config(on platform.Platform) *gohook.HookConfig {
	config := &gohook.HookConfig{Queue: "/modules/" + Module + "/" + h.Name}
	for _, spec := range h.Watches(on) {
		binding := spec.Config(on.Namespace)
		binding.WaitForSynchronization = new(false)
		// A hook that writes values runs before Helm anyway.
		binding.ExecuteHookOnSynchronization = new(h.When == Ticking)
		config.Kubernetes = append(config.Kubernetes, binding)
	}
	switch h.When {
	case BeforeHelm:
		config.OnBeforeHelm = &gohook.OrderedConfig{Order: 10}
	case AfterDelete:
		config.OnAfterDeleteHelm = &gohook.OrderedConfig{Order: 10}
	case Ticking:
		config.Schedule = []gohook.ScheduleConfig{{Name: "tick", Crontab: fmt.Sprintf("*/%d * * * * *", rotation.Tick/time.Second)}}
		// The next tick is the retry. Otherwise a failure would block the queue.
		config.AllowFailure = true
		config.Settings = &gohook.HookConfigSettings{EnableSchedulesOnStartup: true}
	}
	return config
}
