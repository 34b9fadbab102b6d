package controlplane

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"syscall"

	"github.com/latchkey-dev/latchkey/testing/process"
)

// Latchkey is the module running against a control plane.
type Latchkey struct {
	*process.Process
	// Address serves the probes and the metrics.
	Address string
	// Log and TempDir are shared by all runs against one control plane.
	Log, TempDir string
}

// AwaitReady waits for /readyz.
func (l *Latchkey) AwaitReady(ctx context.Context) error {
	return l.Await(ctx, func(ctx context.Context) error {
		_, err := l.Fetch(ctx, "/readyz")
		return err
	})
}

// Terminate sends SIGTERM, and returns an error unless Latchkey ends cleanly.
func (l *Latchkey) Terminate() error { return l.Stop(syscall.SIGTERM) }

// Fetch reads one of Latchkey's endpoints.
func (l *Latchkey) Fetch(ctx context.Context, path string) (string, error) {
	return Fetch(ctx, http.DefaultClient, "http://"+l.Address+path)
}

// Fetch returns the body at a URL, and an error unless the status is 200.
func Fetch(ctx context.Context, client *http.Client, url string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return "", err
	}
	response, err := client.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s: %s", url, response.Status, body)
	}
	return string(body), err
}
