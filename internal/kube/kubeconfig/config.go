package kubeconfig

import (
	"crypto/tls"
	"errors"
	"net/http"
	"net/url"

	"k8s.io/client-go/rest"
)

// MaxAnswer is the most bytes that are read of one answer, after any decompression.
// A list of empty objects takes a hundred times its size once it is decoded.
const MaxAnswer = 256 << 10

// ErrRedirected is an answer that points elsewhere. client-go would send the token there too.
var ErrRedirected = errors.New("the server answered with a redirect")

// Config is a client's configuration with nothing in it but the login. It is for a server that may be hostile.
func (l Login) Config() *rest.Config {
	config := &rest.Config{
		Host:        l.Server,
		BearerToken: l.Token.Reveal(),
		// With any Proxy set, client-go makes a new transport, which it neither shares nor keeps.
		Proxy:         http.ProxyFromEnvironment,
		WrapTransport: l.guard,
		TLSClientConfig: rest.TLSClientConfig{
			ServerName: l.TLSServerName, CAData: l.CA.PEM(), CertData: []byte(l.Certificate.Reveal()), KeyData: []byte(l.Key.Reveal()),
		},
	}
	if proxy, err := url.Parse(l.ProxyURL.Reveal()); err == nil && proxy.Host != "" {
		config.Proxy = http.ProxyURL(proxy)
	}
	return config
}

func (l Login) guard(next http.RoundTripper) http.RoundTripper {
	transport := next.(*http.Transport)
	transport.MaxResponseHeaderBytes = MaxAnswer
	if l.AlsoNamed != "" {
		transport.TLSClientConfig.VerifyConnection = func(state tls.ConnectionState) error {
			if err := state.PeerCertificates[0].VerifyHostname(l.AlsoNamed); err != nil {
				return &tls.CertificateVerificationError{UnverifiedCertificates: state.PeerCertificates, Err: err}
			}
			return nil
		}
	}
	return guarded{transport}
}

type guarded struct{ next http.RoundTripper }

func (g guarded) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := g.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode >= http.StatusMultipleChoices && response.StatusCode < http.StatusBadRequest {
		_ = response.Body.Close()
		return nil, ErrRedirected
	}
	response.Body = http.MaxBytesReader(nil, response.Body, MaxAnswer)
	return response, nil
}

// WrappedRoundTripper lets idle connections be closed.
func (g guarded) WrappedRoundTripper() http.RoundTripper { return g.next }
