// Package cluster works out how something outside reaches this cluster: its
// address and its CA. It imports no client and no SDK.
package cluster

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/latchkey-dev/latchkey/internal/kube/naming"
	"github.com/latchkey-dev/latchkey/internal/kube/secret"
	"github.com/latchkey-dev/latchkey/internal/report/reason"
)

// Settings is the cluster section of the module's settings.
type Settings struct {
	ExternalURL string `json:"externalURL"`
	CABundle    string `json:"caBundle"`
	SystemTrust bool   `json:"systemTrust"`
}

// Validate names each setting that cannot be used.
func (s Settings) Validate() error {
	var errs []error
	if _, err := ParseURL(s.ExternalURL); err != nil && strings.TrimSpace(s.ExternalURL) != "" {
		errs = append(errs, fmt.Errorf("cluster.externalURL: %w", err))
	}
	if _, err := ParseBundle(s.CABundle); err != nil && strings.TrimSpace(s.CABundle) != "" {
		errs = append(errs, fmt.Errorf("cluster.caBundle: %w", err))
	}
	return errors.Join(errs...)
}

// Info is what ConfigMap kube-public/cluster-info says.
type Info struct {
	Server string
	CA     string
}

// Sources is everything that may know the address or the CA. The client's own
// address is not among them: inside a pod it is of no use to anyone else.
type Sources struct {
	Settings Settings
	Info     Info
	// Published are the URLs that the platform gives its own nodes.
	Published []string
	// Endpoints are the URLs in the kubernetes EndpointSlice.
	Endpoints []string
	// Guess is the one of those two lists that was last chosen.
	Guess Guess
	// RootCA is from ConfigMap kube-root-ca.crt.
	RootCA   string
	ClientCA string
}

// Endpoint is an API server as an outside client sees it.
type Endpoint struct {
	Server string
	// CA is empty where the system's own roots are to be trusted.
	CA Bundle
	// TLSServerName and ProxyURL are only ever a remote cluster's.
	TLSServerName string
	ProxyURL      secret.Value
	// Guessed is true if nobody has stated the Server.
	Guessed bool
}

const (
	// RootCAName is the ConfigMap in every namespace that has the API server's CA.
	RootCAName = "kube-root-ca.crt"
	// InClusterName is in the certificate of every API server.
	InClusterName = "kubernetes.default.svc"
	// InClusterURL is the API server's address inside any pod.
	InClusterURL = "https://" + InClusterName
)

// Digest changes whenever the endpoint does.
func (e Endpoint) Digest() string {
	return naming.Digest(e.Server, string(e.CA.PEM()), e.TLSServerName, e.ProxyURL.Reveal())
}

// Fingerprint is Digest for showing to people. It leaves out the proxy's password.
func (e Endpoint) Fingerprint() string {
	proxy, _ := url.Parse(e.ProxyURL.Reveal())
	e.ProxyURL = secret.New(proxy.Redacted())
	return e.Digest()
}

// External is the endpoint for a client that can use the system's roots. A
// server, if given, replaces the cluster's address.
func (s Sources) External(server string) (Endpoint, *reason.Problem) {
	s.Settings.ExternalURL = cmp.Or(server, s.Settings.ExternalURL)
	if !s.Settings.SystemTrust {
		return s.Endpoint()
	}
	server, problem := s.address()
	return Endpoint{Server: server, Guessed: s.NeedsGuess()}, problem
}

// InCluster is the endpoint for a pod. The setting caBundle is about the external address.
func (s Sources) InCluster() (Endpoint, *reason.Problem) {
	return Sources{Settings: Settings{ExternalURL: InClusterURL}, RootCA: s.RootCA, ClientCA: cmp.Or(s.ClientCA, s.Settings.CABundle)}.Endpoint()
}

// Endpoint picks the best address and CA. With a problem, it still returns the part that is known.
func (s Sources) Endpoint() (Endpoint, *reason.Problem) {
	server, problem := s.address()
	endpoint := Endpoint{Server: server, CA: s.CA(), Guessed: s.NeedsGuess()}
	if len(endpoint.CA) == 0 {
		problem = reason.NoClusterCA.Because("ConfigMap kube-root-ca.crt does not give the API server's CA: set cluster.caBundle")
	}
	return endpoint, problem
}

// CA is the first bundle that has a certificate.
func (s Sources) CA() Bundle {
	return firstValid(ParseBundle, s.Settings.CABundle, s.RootCA, s.ClientCA)
}

// Skipped is a problem if that bundle also has a certificate that cannot be read.
func (s Sources) Skipped() *reason.Problem {
	for _, given := range []struct{ name, text string }{{"cluster.caBundle", s.Settings.CABundle}, {"ConfigMap " + RootCAName, s.RootCA}} {
		bundle, unreadable := readBundle(given.text)
		if unreadable != nil {
			return reason.CertificateSkipped.Because("credentials leave out a certificate of %s, as kubectl would (%v): "+
				"replace or remove it", given.name, unreadable)
		}
		if len(bundle) > 0 {
			break
		}
	}
	return nil
}

func firstValid[T any](parse func(string) (T, error), candidates ...string) (none T) {
	for _, candidate := range candidates {
		if value, err := parse(candidate); err == nil {
			return value
		}
	}
	return none
}

// ParseURL checks and tidies the address of an API server. Its error never
// quotes the text, which may hold a password.
func ParseURL(text string) (string, error) {
	address, err := url.Parse(strings.TrimSpace(text))
	if err != nil || address.Scheme != "https" || address.Hostname() == "" {
		return "", errors.New("must be an https URL, such as https://api.example.com:6443")
	}
	if address.User != nil || address.RawQuery != "" || address.Fragment != "" {
		return "", errors.New("must have no user, query or fragment")
	}
	return strings.TrimRight(address.String(), "/"), nil
}
