package agent

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/clock"

	"github.com/latchkey-dev/latchkey/internal/kube/cluster"
	"github.com/latchkey-dev/latchkey/internal/report/version"
)

const (
	// patience is how long new attempts are started.
	patience = 30 * time.Second
	// attemptTimeout is longer than the gateway takes to give up by itself.
	attemptTimeout = 15 * time.Second
)

// retrier waits out what may pass.
type retrier struct {
	clock clock.Clock
	log   io.Writer
}

// repeat calls attempt for as long as that names an obstacle, and patience lasts.
func (r retrier) repeat(ctx context.Context, attempt func() (obstacle string)) {
	// The jitter spreads out a matrix of jobs that were all told to wait.
	pauses := wait.Backoff{Duration: 250 * time.Millisecond, Factor: 2, Jitter: 0.5, Steps: 5, Cap: 4 * time.Second}
	deadline, told := r.clock.Now().Add(patience), ""
	for {
		obstacle, left := attempt(), deadline.Sub(r.clock.Now())
		if obstacle == "" || left <= 0 || ctx.Err() != nil {
			return
		}
		if obstacle != told {
			fmt.Fprintln(r.log, "Trying again:", obstacle)
		}
		told = obstacle
		r.clock.Sleep(min(pauses.Step(), left))
	}
}

type request struct {
	method, url, body string
	header            http.Header
}

type response struct {
	status int
	body   []byte
}

// String leaves out the server's own words.
func (r response) String() string {
	return strings.TrimSpace(fmt.Sprint(r.status, " ", http.StatusText(r.status)))
}

// passing includes what an Ingress answers while the replicas behind it change.
func (r response) passing() bool {
	return slices.Contains([]int{http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout}, r.status)
}

// newHTTPClient trusts only the CA, or without one the system's roots.
func newHTTPClient(ca cluster.Bundle) *http.Client {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if len(ca) > 0 {
		config.RootCAs = x509.NewCertPool()
		config.RootCAs.AppendCertsFromPEM(ca.PEM())
	}
	return &http.Client{
		// A new connection may reach another replica.
		Transport:     &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: config, DisableKeepAlives: true},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Timeout:       attemptTimeout,
	}
}

// send returns the last answer, whatever its status.
func (r retrier) send(ctx context.Context, client *http.Client, asked request) (answered response, err error) {
	r.repeat(ctx, func() string {
		answered, err = sendOnce(ctx, client, asked)
		_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
		switch {
		case untrusted || errors.Is(err, http.ErrSchemeMismatch) || errors.Is(err, errTooLarge):
			return ""
		case err != nil:
			return err.Error()
		case answered.passing():
			return "the answer was " + answered.String()
		default:
			return ""
		}
	})
	return answered, err
}

func sendOnce(ctx context.Context, client *http.Client, asked request) (response, error) {
	outgoing, err := http.NewRequestWithContext(ctx, asked.method, asked.url, strings.NewReader(asked.body))
	if err != nil {
		return response{}, err
	}
	outgoing.Header = http.Header{"Accept": {"application/json"}, "User-Agent": {"latchkey-agent/" + version.String()}}
	maps.Copy(outgoing.Header, asked.header)
	incoming, err := client.Do(outgoing)
	if withURL, is := errors.AsType[*url.Error](err); is {
		// The caller names the server, and a runner's URL is not for the log.
		return response{}, withURL.Err
	} else if err != nil {
		return response{}, err
	}
	defer incoming.Body.Close()
	body, err := readBounded(incoming.Body)
	if err != nil {
		return response{}, fmt.Errorf("read the answer: %w", err)
	}
	return response{status: incoming.StatusCode, body: body}, nil
}
