package gateway

import (
	"io"
	"log/slog"
	"net"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

// pipes is a listener in memory, so that a test's clock can be virtual.
type pipes chan net.Conn

func (p pipes) Accept() (net.Conn, error) {
	if conn, open := <-p; open {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (p pipes) Close() error { close(p); return nil }

func (pipes) Addr() net.Addr { return &net.TCPAddr{} }

func TestACallerWhoFallsSilentLosesTheConnection(t *testing.T) {
	const head = "POST / HTTP/1.1\r\nHost: gateway\r\n"
	for name, row := range map[string]struct {
		sent  string
		after time.Duration
	}{
		"at once":         {"", 5 * time.Second},
		"in the headers":  {head, 5 * time.Second},
		"in the body":     {head + "Content-Length: 9\r\n\r\nhalf", 10 * time.Second},
		"after an answer": {head + "\r\n", 90 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := &server{handler: &handler{log: slog.New(slog.DiscardHandler)}}
				served := s.newHTTPServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) }))
				defer served.Close()
				listener := make(pipes)
				go func() { _ = served.Serve(listener) }()
				caller, accepted := net.Pipe()
				listener <- accepted

				began := time.Now()
				_, err := io.WriteString(caller, row.sent)
				require.NoError(t, err)
				_, err = io.Copy(io.Discard, caller)
				require.NoError(t, err)
				require.InDelta(t, row.after.Seconds(), time.Since(began).Seconds(), 1)
			})
		})
	}
}
