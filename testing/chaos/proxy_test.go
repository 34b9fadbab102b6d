package chaos

import (
	"bytes"
	"context"
	"crypto/tls"
	"io"
	"log"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"
)

// call is one of Latchkey's requests, as a fault sees it.
type call struct {
	http.ResponseWriter
	*http.Request
	// text is the path and the body, which between them name the source that the call is for.
	text  string
	proxy *proxy
}

func (c call) isWatch() bool { return c.URL.Query().Get("watch") == "true" }

func (c call) isWrite() bool {
	return c.Method != http.MethodGet && c.Method != http.MethodHead && !strings.HasSuffix(c.URL.Path, "reviews")
}

func (c call) pass() { c.proxy.forward.ServeHTTP(c.ResponseWriter, c.Request) }

// land makes the request, and keeps the answer back.
func (c call) land() { c.proxy.forward.ServeHTTP(httptest.NewRecorder(), c.Request) }

// hang answers nothing until the caller gives up or dies.
func (c call) hang() { <-c.Context().Done() }

// proxy stands between Latchkey and the API server, with the API server's own certificate.
type proxy struct {
	*httptest.Server
	forward *httputil.ReverseProxy
	// fault, if set, handles every call but watches.
	fault atomic.Pointer[func(call)]
	// watchDelay holds back each event.
	watchDelay atomic.Int64
	lastWrite  atomic.Int64
	watches    sync.Map
}

func (w *world) startProxy() *proxy {
	target, err := url.Parse(w.URL())
	require.NoError(w.t, err)
	quiet := log.New(io.Discard, "", 0)
	p := &proxy{forward: httputil.NewSingleHostReverseProxy(target)}
	p.forward.FlushInterval, p.forward.ErrorLog = -1, quiet
	// Over HTTP/2, one refused login would close the connection under other calls, which is a fault that no scenario asked for.
	upstream := rest.AnonymousClientConfig(w.Config)
	upstream.NextProtos = []string{"http/1.1"}
	p.forward.Transport, err = rest.TransportFor(upstream)
	require.NoError(w.t, err)

	p.Server = httptest.NewUnstartedServer(p)
	p.EnableHTTP2, p.Config.ErrorLog = true, quiet
	p.TLS = &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
		certificate, err := w.ServingCertificate()
		return &tls.Config{Certificates: []tls.Certificate{certificate}, NextProtos: []string{"h2", "http/1.1"}}, err
	}}
	p.StartTLS()
	require.True(w.t, p.Listener.Addr().(*net.TCPAddr).IP.IsLoopback())
	w.t.Cleanup(func() { p.CloseClientConnections(); p.Close() })
	return p
}

func (p *proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	r.Body = io.NopCloser(bytes.NewReader(body))
	c := call{ResponseWriter: w, Request: r, text: r.URL.Path + " " + string(body), proxy: p}
	if c.isWrite() {
		p.lastWrite.Store(time.Now().UnixNano())
	}
	switch fault := p.fault.Load(); {
	case c.isWatch():
		ctx, drop := context.WithCancel(r.Context())
		p.watches.Store(r, drop)
		defer p.watches.Delete(r)
		p.forward.ServeHTTP(delayed{w, p}, r.WithContext(ctx))
	case fault != nil:
		(*fault)(c)
	default:
		c.pass()
	}
}

func (p *proxy) inject(fault func(call)) { p.fault.Store(&fault) }

func (p *proxy) heal() {
	p.fault.Store(nil)
	p.watchDelay.Store(0)
}

func (p *proxy) dropWatches() {
	for _, drop := range p.watches.Range {
		drop.(context.CancelFunc)()
	}
}

func (p *proxy) quietFor() time.Duration { return time.Since(time.Unix(0, p.lastWrite.Load())) }

type delayed struct {
	http.ResponseWriter
	proxy *proxy
}

func (d delayed) Write(event []byte) (int, error) {
	time.Sleep(time.Duration(rand.Int64N(d.proxy.watchDelay.Load() + 1)))
	return d.ResponseWriter.Write(event)
}

func (d delayed) Unwrap() http.ResponseWriter { return d.ResponseWriter }
