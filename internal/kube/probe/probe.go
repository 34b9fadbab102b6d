// Package probe answers a kubelet's probes. It imports nothing of Latchkey's.
package probe

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
)

// Handler answers with the check's error, if it has one.
func Handler(check func() error) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if err := check(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		_, _ = fmt.Fprintln(w, "ok")
	}
}

// Unchanged is a check that fails once a client's CA file has changed. No client reads
// it again, so without a restart a rotation of the cluster's CA would lock the program out.
func Unchanged(caFile string) func() error {
	read := func() ([]byte, error) { return os.ReadFile(caFile) } //nolint:gosec // The kubeconfig names this file.
	atStart, _ := read()
	return func() error {
		if current, err := read(); err == nil && !bytes.Equal(current, atStart) {
			return fmt.Errorf("the CA bundle in %s has changed: restart Latchkey", caFile)
		}
		return nil
	}
}
