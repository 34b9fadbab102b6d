// Package metrics sets the gauges of one run of a hook. It imports the SDK's collector, and nothing of the engine.
package metrics

import (
	"maps"
	"time"

	sdk "github.com/deckhouse/module-sdk/pkg"
	hookmetrics "github.com/flant/addon-operator/pkg/module_manager/go_hook/metrics"
	corev1 "k8s.io/api/core/v1"

	"github.com/latchkey-dev/latchkey/internal/report/reason"
)

// Gauges are one hook's. Each run replaces them all, which drops the series of what is gone.
type Gauges struct {
	collector sdk.MetricsCollector
	group     string
}

// Succeeded starts the gauges of a run that has ended well.
func Succeeded(collector sdk.MetricsCollector, hook string, now time.Time, took time.Duration) Gauges {
	// All of a host's modules share the names of groups.
	g := Gauges{collector, "latchkey-" + hook}
	collector.Expire(g.group)
	g.Set("latchkey_hook_last_success_timestamp_seconds", float64(now.Unix()), map[string]string{"name": hook})
	g.Set("latchkey_hook_duration_seconds", took.Seconds(), map[string]string{"name": hook})
	return g
}

// Set sets one series.
func (g Gauges) Set(name string, value float64, labels map[string]string) {
	g.collector.Set(name, value, maps.Clone(labels), hookmetrics.WithGroup(g.group))
}

// Credential is what the gauges show of one.
type Credential struct {
	// Capability is the value of the label credential.
	Capability string
	Source     corev1.ObjectReference
	Secret     string
	Ready      bool
	Problem    *reason.Problem
	// RenewAt and ExpiresAt are zero if there is no token.
	RenewAt, ExpiresAt time.Time
}

// SetCredential sets the series of one credential.
func (g Gauges) SetCredential(c Credential) {
	labels := map[string]string{
		"credential":       c.Capability,
		"source_kind":      c.Source.Kind,
		"source_namespace": c.Source.Namespace,
		"source_name":      c.Source.Name,
		"secret":           c.Secret,
	}
	ready := 0.0
	if c.Ready {
		ready = 1
	}
	g.Set("latchkey_credential_ready", ready, labels)
	if !c.ExpiresAt.IsZero() {
		g.Set("latchkey_credential_expiration_timestamp_seconds", float64(c.ExpiresAt.Unix()), labels)
		g.Set("latchkey_credential_renewal_timestamp_seconds", float64(c.RenewAt.Unix()), labels)
	}
	if c.Problem != nil {
		labels["reason"] = string(c.Problem.Reason)
		g.Set("latchkey_credential_problem", 1, labels)
	}
}
