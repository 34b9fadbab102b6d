package kubeconfig

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/latchkey-dev/latchkey/internal/kube/cluster"
	"github.com/latchkey-dev/latchkey/internal/kube/secret"
)

// Login is an endpoint and an inline credential: all that is taken from a kubeconfig.
type Login struct {
	cluster.Endpoint
	Token            secret.Value
	Certificate, Key secret.Value
	// AlsoNamed, if set, is a second name that the server's certificate must have.
	AlsoNamed string
}

// Read takes one context from an untrusted kubeconfig, by default the current
// one. Its errors name fields, and never quote their values.
func Read(content []byte, context string) (Login, error) {
	server, user, err := choose(content, context)
	if err != nil {
		return Login{}, err
	}
	const inline = "embed the data, as `kubectl config view --raw --minify --flatten` does"
	const static = "use a token or a client certificate"
	for _, field := range []struct {
		set        bool
		name, cure string
	}{
		{user.Exec != nil, "exec", static},
		{user.AuthProvider != nil, "auth-provider", static},
		{user.Username != "" || user.Password != "", "username and password", static},
		{user.Impersonate != "" || user.ImpersonateUID != "" || len(user.ImpersonateGroups)+len(user.ImpersonateUserExtra) > 0, "impersonation (as)", "remove it"},
		{user.TokenFile != "", "the file path tokenFile", "put the token in token"},
		{user.ClientCertificate != "", "the file path client-certificate", inline},
		{user.ClientKey != "", "the file path client-key", inline},
		{server.CertificateAuthority != "", "the file path certificate-authority", inline},
		{server.InsecureSkipTLSVerify, "insecure-skip-tls-verify", "give certificate-authority-data"},
		{strings.HasPrefix(strings.ToLower(server.Server), "http:"), "plain http", "give an https server"},
	} {
		if field.set {
			return Login{}, fmt.Errorf("%s is not allowed: %s", field.name, field.cure)
		}
	}

	login := Login{
		Token:       secret.New(strings.TrimSpace(user.Token)),
		Certificate: secret.New(string(user.ClientCertificateData)),
		Key:         secret.New(string(user.ClientKeyData)),
	}
	if login.Endpoint, err = endpointOf(server); err != nil {
		return Login{}, err
	}
	if len(user.ClientCertificateData)+len(user.ClientKeyData) > 0 {
		if _, err := tls.X509KeyPair(user.ClientCertificateData, user.ClientKeyData); err != nil {
			return Login{}, errors.New("client-certificate-data and client-key-data are not a certificate and its key")
		}
	} else if login.Token.Reveal() == "" {
		return Login{}, errors.New("the user has no credential: " + static)
	}
	return login, nil
}

// Token takes only the current user's inline token, whatever else the kubeconfig has.
func Token(content []byte) (secret.Value, error) {
	_, user, err := choose(content, "")
	if err != nil {
		return secret.Value{}, err
	}
	if strings.TrimSpace(user.Token) == "" {
		return secret.Value{}, errors.New("the current user has no inline token")
	}
	return secret.New(strings.TrimSpace(user.Token)), nil
}

func choose(content []byte, name string) (*clientcmdapi.Cluster, *clientcmdapi.AuthInfo, error) {
	config, err := clientcmd.Load(bytes.TrimPrefix(content, []byte("\ufeff")))
	if err != nil {
		return nil, nil, errors.New("it is not a kubeconfig in YAML or JSON")
	}
	name = cmp.Or(strings.TrimSpace(name), config.CurrentContext)
	if name == "" && len(config.Contexts) == 1 {
		name = slices.Collect(maps.Keys(config.Contexts))[0]
	}
	context := config.Contexts[name]
	if context == nil {
		return nil, nil, errors.New("it has no such context, or no current-context")
	}
	server, user := config.Clusters[context.Cluster], config.AuthInfos[context.AuthInfo]
	if server == nil || user == nil {
		return nil, nil, errors.New("the context names a cluster or a user that is not there")
	}
	return server, user, nil
}

func endpointOf(server *clientcmdapi.Cluster) (endpoint cluster.Endpoint, err error) {
	endpoint.TLSServerName, endpoint.ProxyURL = server.TLSServerName, secret.New(server.ProxyURL)
	if endpoint.Server, err = cluster.ParseURL(server.Server); err != nil {
		return endpoint, fmt.Errorf("server %w", err)
	}
	if len(server.CertificateAuthorityData) > 0 {
		if endpoint.CA, err = cluster.ParseBundle(string(server.CertificateAuthorityData)); err != nil {
			return endpoint, fmt.Errorf("certificate-authority-data %w", err)
		}
	}
	if proxy, err := url.Parse(server.ProxyURL); server.ProxyURL != "" && (err != nil || !slices.Contains([]string{"http", "https", "socks5"}, proxy.Scheme)) {
		return endpoint, errors.New("proxy-url must be an http, https or socks5 URL")
	}
	return endpoint, nil
}
