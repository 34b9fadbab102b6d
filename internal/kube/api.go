// Package kube is the hooks' own connection to an API server, for the reads and
// writes that cannot go through snapshots or the patch collector. It imports
// client libraries, the API types and secret.
package kube

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"strings"
	"time"

	"golang.org/x/time/rate"
	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/latchkey-dev/latchkey/internal/kube/secret"
)

// API is one API server.
type API interface {
	client.Client
	// Each lists a kind one object at a time, so that others' large objects cannot fill the memory.
	Each(ctx context.Context, kind schema.GroupVersionKind, each ObjectFunc, options ...client.ListOption) error
	// Now is the server's time, to the second.
	Now(ctx context.Context) (time.Time, error)
	// Version is the server's, such as v1.34.3+k3s1.
	Version(ctx context.Context) (string, error)
	// Read returns what the server has at a path that is no object's.
	Read(ctx context.Context, path string) ([]byte, error)
	// Login uses a token. The error is an Unauthorized one if the server refuses it.
	Login(ctx context.Context, token secret.Value) error
	// Anonymous reads as a caller with no credential.
	Anonymous() client.Reader
	// CA is the bundle that this connection trusts, if it names one.
	CA() []byte
	// SetRate limits the requests in a second. There is no limit until it is called.
	SetRate(perSecond int)
	// Close drops the idle connections.
	Close()
}

type server struct {
	client.Client
	config    *rest.Config
	mapper    meta.RESTMapper
	limiter   *limiter
	named     *http.Client
	nameless  *http.Client
	anonymous client.Reader
	ca        []byte
}

// Connector is Connect, or a test's stand-in for it.
type Connector func(*rest.Config, ...Kind) (API, error)

// Connect returns an API for config, which knows these kinds beside Kubernetes' own. It makes no request.
func Connect(config *rest.Config, kinds ...Kind) (API, error) {
	s := &server{config: rest.CopyConfig(config), ca: config.CAData}
	if len(kinds) > 0 {
		s.mapper = newMapper(kinds)
	} else {
		s.mapper = builtIn()
	}
	// One limit for all kinds. The client obeys a 429 whatever this says.
	s.limiter = &limiter{rate.NewLimiter(rate.Inf, 0)}
	s.config.RateLimiter = s.limiter
	s.config.UserAgent = "latchkey"
	s.config.WarningHandler = rest.NoWarnings{}

	var err error
	if len(s.ca) == 0 && config.CAFile != "" {
		if s.ca, err = os.ReadFile(config.CAFile); err != nil {
			return nil, err
		}
	}
	if s.named, err = rest.HTTPClientFor(s.config); err != nil {
		return nil, err
	}
	// The API server closes an HTTP/2 connection on which a caller is not
	// authenticated, which stalls all else on it for a second.
	nameless := rest.AnonymousClientConfig(s.config)
	nameless.NextProtos, nameless.WrapTransport = []string{"http/1.1"}, config.WrapTransport
	if s.nameless, err = rest.HTTPClientFor(nameless); err != nil {
		return nil, err
	}
	if s.Client, err = s.clientOver(s.named); err != nil {
		return nil, err
	}
	if s.anonymous, err = s.clientOver(s.nameless); err != nil {
		return nil, err
	}
	return s, nil
}

func (s *server) clientOver(httpClient *http.Client) (client.Client, error) {
	return client.New(s.config, client.Options{HTTPClient: httpClient, Scheme: Scheme, Mapper: s.mapper})
}

func (s *server) Anonymous() client.Reader { return s.anonymous }

func (s *server) SetRate(perSecond int) {
	s.limiter.SetBurst(perSecond)
	s.limiter.SetLimit(rate.Limit(perSecond))
}

func (s *server) Close() {
	utilnet.CloseIdleConnectionsFor(s.named.Transport)
	utilnet.CloseIdleConnectionsFor(s.nameless.Transport)
}

func (s *server) CA() []byte { return s.ca }

func (s *server) Now(ctx context.Context) (time.Time, error) {
	base, _, err := rest.DefaultServerUrlFor(s.config)
	if err != nil {
		return time.Time{}, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodHead, base.JoinPath("livez", "ping").String(), nil)
	if err != nil {
		return time.Time{}, err
	}
	response, err := s.named.Do(request)
	if err != nil {
		return time.Time{}, err
	}
	defer response.Body.Close()
	// Any answer has a Date, a refusal too.
	now, err := http.ParseTime(response.Header.Get("Date"))
	if err != nil {
		return time.Time{}, fmt.Errorf("the API server's answer (%s) has no Date header", response.Status)
	}
	return now.UTC(), nil
}

func (s *server) Read(ctx context.Context, path string) ([]byte, error) {
	root, err := discovery.NewDiscoveryClientForConfigAndClient(s.config, s.named)
	if err != nil {
		return nil, err
	}
	return root.RESTClient().Get().AbsPath(path).DoRaw(ctx)
}

func (s *server) Version(ctx context.Context) (string, error) {
	// Discovery's ServerVersion takes no context.
	answer, err := s.Read(ctx, "/version")
	if err != nil {
		return "", err
	}
	var info version.Info
	err = json.Unmarshal(answer, &info)
	return info.GitVersion, err
}

// Login makes a SelfSubjectReview. A TokenReview would put the token in the audit log.
func (s *server) Login(ctx context.Context, token secret.Value) error {
	bearer := transport.NewBearerAuthRoundTripper(token.Reveal(), s.nameless.Transport)
	holder, err := s.clientOver(&http.Client{Transport: bearer, Timeout: s.nameless.Timeout})
	if err != nil {
		return err
	}
	switch err := holder.Create(ctx, &authenticationv1.SelfSubjectReview{}); {
	case !apierrors.IsForbidden(err):
		return err
	case strings.Contains(err.Error(), `User "system:unauthenticated"`), strings.Contains(err.Error(), `User "system:anonymous"`):
		// A proxy may take a token that it does not know for none.
		return apierrors.NewUnauthorized("the token was ignored")
	default:
		// To be forbidden, the token must first have been accepted.
		return nil
	}
}

// limiter is a flowcontrol.RateLimiter whose rate can change. Clients only call Wait.
type limiter struct{ *rate.Limiter }

func (l *limiter) TryAccept() bool { return l.Allow() }
func (l *limiter) Accept()         { _ = l.Wait(context.Background()) }
func (l *limiter) QPS() float32    { return float32(l.Limit()) }
func (*limiter) Stop()             {}
