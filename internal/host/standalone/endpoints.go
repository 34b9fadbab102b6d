package standalone

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/latchkey-dev/latchkey/internal/binding"
	"github.com/latchkey-dev/latchkey/internal/kube/probe"
)

func (o *operator) endpoints(live func() error) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /healthz", probe.Handler(live))
	mux.Handle("GET /readyz", probe.Handler(o.ready))
	mux.Handle("GET /metrics", o.metrics.Handler())
	mux.Handle("GET /metrics/hooks", o.hookMetrics.Handler())
	return mux
}

// ready returns why Latchkey is not serving, if it is not.
func (o *operator) ready() error {
	if o.standby.Load() {
		return nil
	}
	if !o.started.Load() || !o.IsStartupConvergeDone() {
		return errors.New("waiting for the first Helm run")
	}
	if o.disabled() {
		return nil
	}
	for _, h := range o.hooks {
		switch outcome := h.outcome.Load(); {
		case h.When != binding.Ticking:
		case outcome == nil:
			return fmt.Errorf("waiting for hook %s", h.Name)
		case *outcome != nil:
			return fmt.Errorf("hook %s: %w", h.Name, *outcome)
		}
	}
	return nil
}
