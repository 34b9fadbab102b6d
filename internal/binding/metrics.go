package hook

import (
	"maps"
	"time"

	"github.com/flant/addon-operator/pkg/module_manager/go_hook/metrics"

	"github.com/latchkey-dev/latchkey/internal/engine/credential"
)

// Report ends a successful run. It sets each credential's gauges, and drops the series of those that are gone.
func (in *Input) Report(now time.Time, statuses []credential.Status) {
	group := metrics.WithGroup(in.group())
	in.MetricsCollector.Expire(in.group())
	in.MetricsCollector.Set("latchkey_hook_last_success_timestamp_seconds", float64(now.Unix()), map[string]string{"name": in.hook}, group)
	in.MetricsCollector.Set("latchkey_hook_duration_seconds", time.Since(in.started).Seconds(), map[string]string{"name": in.hook}, group)
	for _, status := range statuses {
		labels := map[string]string{
			"credential":       status.Capability.Credential(),
			"source_kind":      status.Source.Kind,
			"source_namespace": status.Source.Namespace,
			"source_name":      status.Source.Name,
			"secret":           status.Secret.String(),
		}
		ready := 0.0
		if status.Ready {
			ready = 1
		}
		in.MetricsCollector.Set("latchkey_credential_ready", ready, labels, group)
		if status.Problem != nil {
			withReason := maps.Clone(labels)
			withReason["reason"] = string(status.Problem.Reason)
			in.MetricsCollector.Set("latchkey_credential_problem", 1, withReason, group)
		}
		if !status.IsZero() {
			in.MetricsCollector.Set("latchkey_credential_expiration_timestamp_seconds", float64(status.ExpiresAt.Unix()), maps.Clone(labels), group)
			in.MetricsCollector.Set("latchkey_credential_renewal_timestamp_seconds", float64(status.RenewAt.Unix()), maps.Clone(labels), group)
		}
	}
}

// Gauge sets one more gauge, after Report.
func (in *Input) Gauge(name string, value float64) {
	in.MetricsCollector.Set(name, value, map[string]string{}, metrics.WithGroup(in.group()))
}

// group has the module's name, because all of a host's modules share the names of groups.
func (in *Input) group() string { return Module + "-" + in.hook }
