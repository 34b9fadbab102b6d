package gateway

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/runtime"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/latchkey-dev/latchkey/internal/gateway/exchange"
	"github.com/latchkey-dev/latchkey/internal/kube/probe"
)

// server is one replica.
type server struct {
	*handler
	certificate *certificate
	live        func() error
}

// start connects to the API server, and follows it until ctx ends.
func start(ctx context.Context, config *rest.Config, namespace string, log *slog.Logger) (*server, error) {
	config = rest.CopyConfig(config)
	// The callers' allowances and the minter's slots limit the requests.
	config.QPS, config.UserAgent, config.ContentType, config.WarningHandler = -1, "latchkey-gateway", runtime.ContentTypeProtobuf, rest.NoWarnings{}
	live := probe.Unchanged(config.CAFile)
	api, err := corev1client.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	mirror := newMirror(log)
	mirror.watch(ctx, api.RESTClient(), namespace)
	s := &server{
		handler: &handler{
			mirror: mirror, minter: newMinter(api), lastLogins: newLastLogins(api.RESTClient(), mirror, log), metrics: newMetrics(),
			log: log, now: time.Now, holders: ofHolders(), addresses: ofAddresses(),
		},
		certificate: &certificate{secrets: api.Secrets(namespace), mirror: mirror, log: log},
		live:        live,
	}
	go s.certificate.follow(ctx)
	go s.lastLogins.run(ctx)
	return s, nil
}

func (s *server) ready() error {
	if s.mirror.setup() == nil {
		return errors.New("the hooks have given the gateway no configuration: check gateway.enabled")
	}
	_, err := s.certificate.get(nil)
	return err
}

func (s *server) probes() *http.ServeMux {
	mux := http.NewServeMux()
	mux.Handle("GET /healthz", probe.Handler(s.live))
	mux.Handle("GET /readyz", probe.Handler(s.ready))
	return mux
}

// serve answers logins on one listener, and scrapes on the other, which may be nil. When ctx ends, it finishes the requests that it has.
func (s *server) serve(ctx context.Context, logins, scrapes net.Listener) error {
	public, internal := s.probes(), s.probes()
	public.Handle("POST "+exchange.Path, s.handler)
	internal.Handle("GET /metrics", s.metrics.handler(s))

	group, ctx := errgroup.WithContext(ctx)
	run := func(server *http.Server, serve func() error) {
		group.Go(func() error {
			if err := serve(); !errors.Is(err, http.ErrServerClosed) {
				return fmt.Errorf("serve: %w", err)
			}
			return nil
		})
		group.Go(func() error {
			<-ctx.Done()
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), loginTimeout)
			defer cancel()
			_ = server.Shutdown(ctx)
			return nil
		})
	}
	secure := s.newHTTPServer(public)
	secure.TLSConfig = &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: s.certificate.get}
	secure.ConnState = newConnections(maxConnections).track
	run(secure, func() error { return secure.ServeTLS(logins, "", "") })
	if scrapes != nil {
		plain := s.newHTTPServer(internal)
		run(plain, func() error { return plain.Serve(scrapes) })
	}
	return group.Wait()
}

func (s *server) newHTTPServer(handler http.Handler) *http.Server {
	// With HTTP/1 alone, a connection holds one request and little memory.
	var protocols http.Protocols
	protocols.SetHTTP1(true)
	return &http.Server{
		Handler: handler, Protocols: &protocols, MaxHeaderBytes: 16 << 10,
		ReadHeaderTimeout: 5 * time.Second, ReadTimeout: 10 * time.Second, WriteTimeout: 2 * loginTimeout, IdleTimeout: 90 * time.Second,
		// Any stranger can fail a handshake, as often as they like.
		ErrorLog: slog.NewLogLogger(s.log.Handler(), slog.LevelDebug),
	}
}
