package standalone

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"os"

	"github.com/latchkey-dev/latchkey/internal/binding"
)

func (o *operator) endpoints(live func() error) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /healthz", probe(live))
	mux.Handle("GET /readyz", probe(o.ready))
	mux.Handle("GET /metrics", o.metrics.Handler())
	mux.Handle("GET /metrics/hooks", o.hookMetrics.Handler())
	return mux
}

func probe(check func() error) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if err := check(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		_, _ = fmt.Fprintln(w, "ok")
	}
}

// trusting fails once the CA file has changed. No client here reads it again,
// so without a restart a rotation of the cluster's CA would lock Latchkey out.
func trusting(file string, atStart []byte) func() error {
	return func() error {
		if current, err := os.ReadFile(file); err == nil && !bytes.Equal(current, atStart) { //nolint:gosec // The kubeconfig names this file.
			return fmt.Errorf("the CA bundle in %s has changed: restart Latchkey", file)
		}
		return nil
	}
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
