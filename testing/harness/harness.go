// Package harness runs one hook against cluster state given as YAML, with a
// fake clock and no API server. The hook's real bindings and filters make the snapshots.
package harness

import (
	"cmp"
	"context"
	"encoding/json"
	"log/slog"
	"testing"
	"time"

	patchablevalues "github.com/deckhouse/module-sdk/pkg/patchable-values"
	gohook "github.com/flant/addon-operator/pkg/module_manager/go_hook"
	"github.com/flant/addon-operator/pkg/module_manager/go_hook/metrics"
	"github.com/flant/addon-operator/pkg/utils"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/latchkey-dev/latchkey/internal/binding"
	"github.com/latchkey-dev/latchkey/internal/capability/builtin"
	"github.com/latchkey-dev/latchkey/internal/kube/platform"
	"github.com/latchkey-dev/latchkey/internal/settings/schema"
	"github.com/latchkey-dev/latchkey/testing/extra"
)

// Namespace is the module's.
const Namespace = "latchkey"

// Start is the time at which every test begins.
var Start = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

// Capabilities are the product's, and one that only tests have.
var Capabilities = builtin.List.With(extra.Capability)

// Harness is one hook and one fake cluster.
type Harness struct {
	*Cluster
	// Operations describes what the last run gave the patch collector.
	Operations []string
	// Stale makes runs see the snapshots of the last run before it was set.
	Stale bool
	// Platform is the standalone one unless a test sets another.
	Platform platform.Platform
	// Log, if set, gets the log in place of the test.
	Log slog.Handler
	// Target is nil until AddTarget is called.
	Target *Target
	// Answering are further addresses at which the cluster itself can be reached.
	Answering []string

	hook      binding.Hook
	values    utils.Values
	snapshots gohook.Snapshots
	metrics   *metrics.MemoryMetricsCollector
	cancel    context.CancelFunc
}

// New returns a harness with default settings and these objects.
func New(t *testing.T, h binding.Hook, state ...string) *Harness {
	t.Helper()
	harness := &Harness{Cluster: newCluster(t), Platform: platform.Standalone(Namespace), hook: h}
	harness.Settings("")
	harness.Apply(state...)
	return harness
}

// Settings replaces the settings. They are not checked, as after a restart.
func (h *Harness) Settings(settings string) *Harness {
	h.t.Helper()
	var err error
	h.values, err = schema.Values([]byte(settings))
	require.NoError(h.t, err)
	return h
}

// Use changes the hook for later runs, and keeps the cluster.
func (h *Harness) Use(other binding.Hook) *Harness {
	h.hook = other
	return h
}

// After moves the clock on.
func (h *Harness) After(d time.Duration) *Harness {
	h.now = h.now.Add(d)
	if h.Target != nil {
		h.Target.now = h.now
	}
	return h
}

// Run runs the hook once, and then applies its operations and values.
func (h *Harness) Run() *Harness {
	h.t.Helper()
	require.NoError(h.t, h.Try())
	return h
}

// Try is Run for a hook that may fail, in which case nothing is applied.
func (h *Harness) Try() error {
	h.t.Helper()
	if !h.Stale {
		h.snapshots = h.snapshot(h.hook, h.Platform)
	}
	values, err := patchablevalues.NewPatchableValues(h.values)
	require.NoError(h.t, err)
	patches := &collector{cluster: h.Cluster}
	h.metrics, h.Writes = metrics.NewCollector(h.hook.Name), nil

	env := binding.Env{Rules: Capabilities.Rules(h.Platform), API: h.api(), Connect: h.connect, Log: slog.New(cmp.Or[slog.Handler](h.Log, slog.NewTextHandler(h.t.Output(), nil)))}
	input := binding.Exchange{Given: binding.SettingsIn(values, env.Rules), Snapshots: h.snapshots, Values: values, PatchCollector: patches, MetricsCollector: h.metrics}
	ctx, cancel := context.WithCancel(h.t.Context())
	defer cancel()
	h.cancel = cancel
	before := h.encoded()
	err = h.hook.Run(ctx, env, input)
	require.Equal(h.t, before, h.encoded(), "the run changed a snapshot, which the standalone host hands to the next run too")
	if err != nil {
		return err
	}

	h.Operations = patches.apply()
	h.values, _, err = utils.ApplyValuesPatch(h.values, utils.ValuesPatch{Operations: values.GetPatches()}, utils.Strict)
	return err
}

func (h *Harness) encoded() string {
	text, err := json.Marshal(h.snapshots)
	require.NoError(h.t, err)
	return string(text)
}

// Shutdown cancels the run that is under way. Its operations are still applied, as the hosts do.
func (h *Harness) Shutdown() { h.cancel() }

// Settle runs the hook for as long as its own writes would wake it, which must come to an end.
func (h *Harness) Settle() *Harness {
	h.t.Helper()
	for runs := 1; len(h.Run().Writes)+len(h.Operations) > 0; runs++ {
		require.Less(h.t, runs, 10, "the hook keeps writing: %v", h.Writes)
	}
	return h
}

// Value returns the JSON at a path in the values.
func (h *Harness) Value(path string) string {
	h.t.Helper()
	encoded, err := json.Marshal(h.values)
	require.NoError(h.t, err)
	return gjson.GetBytes(encoded, path).Raw
}

// Gauge returns what the last run set a metric to, by the name of the source. Of one source's series it takes the least.
func (h *Harness) Gauge(name string) map[string]float64 {
	series := map[string]float64{}
	for _, operation := range h.metrics.CollectedMetrics() {
		source := operation.Labels["source_name"]
		if least, found := series[source]; operation.Name == name && (!found || *operation.Value < least) {
			series[source] = *operation.Value
		}
	}
	return series
}

// MetricGroups returns the groups that the last run expired or wrote to.
func (h *Harness) MetricGroups() []string {
	groups := sets.New[string]()
	for _, operation := range h.metrics.CollectedMetrics() {
		groups.Insert(operation.Group)
	}
	return sets.List(groups)
}
