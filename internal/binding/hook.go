// Package binding adapts addon-operator's hooks: a hook's definition, and bindings with typed
// snapshots. It imports the interfaces that both hosts' SDKs share, and no host.
package binding

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	sdk "github.com/deckhouse/module-sdk/pkg"

	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/kube/platform"
	"github.com/latchkey-dev/latchkey/internal/report/metrics"
	"github.com/latchkey-dev/latchkey/internal/settings"
	"github.com/latchkey-dev/latchkey/internal/settings/inforce"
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
	// OnStartup hooks run when the module starts, before any binding does.
	OnStartup
)

// Env is what a host gives its hooks.
type Env struct {
	settings.Rules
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

	hook    string
	watches []Spec
	started time.Time
}

// Run calls the handler.
func (h Hook) Run(ctx context.Context, env Env, exchange Exchange) error {
	env.Log = env.Log.With("hook", h.Name)
	in := &Input{Exchange: exchange, Env: env, hook: h.Name, watches: h.Watches(env.Platform), started: time.Now()}
	if h.When == OnStartup {
		// It reads no setting, and the namespace in which they are kept may not exist yet.
		return h.Handle(ctx, in)
	}
	in.Given.Off = h.When == AfterDelete
	var err error
	if in.Settings, err = inforce.Settle(ctx, env.API, env.Log, in.Given, KeptSettings.One(in), env.Rules); err != nil {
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
	if h.When == Ticking || h.When == BeforeHelm {
		specs = append(specs, KeptSettings.Spec())
	}
	return specs
}

// Now reads the API server's clock.
func (in *Input) Now(ctx context.Context) (time.Time, error) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	now, err := in.API.Now(ctx)
	if err != nil {
		return now, fmt.Errorf("read the API server's time: %w", err)
	}
	return now, nil
}

// Succeeded starts the metrics of a run that has ended well.
func (in *Input) Succeeded(now time.Time) metrics.Gauges {
	return metrics.Succeeded(in.MetricsCollector, in.hook, now, time.Since(in.started))
}
