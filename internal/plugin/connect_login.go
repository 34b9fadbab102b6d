package plugin

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/kube/cluster"
	"github.com/latchkey-dev/latchkey/internal/kube/kubeconfig"
	"github.com/latchkey-dev/latchkey/internal/kube/secret"
)

// login is the user's own way into a target.
type login struct {
	kube.API
	// endpoint is where Latchkey is to reach it.
	endpoint cluster.Endpoint
}

// logIn uses a context of the user's kubeconfig, with whatever program that names.
// A server, if given, is the API server's own address, for a context that leads to a proxy.
func (s *session) logIn(ctx context.Context, contextName, server string) (l login, err error) {
	raw, err := s.flags.ToRawKubeConfigLoader().RawConfig()
	if err != nil {
		return l, err
	}
	chosen := raw.Contexts[contextName]
	if chosen == nil || raw.Clusters[chosen.Cluster] == nil {
		return l, fmt.Errorf("your kubeconfig has no context %q with a cluster: see kubectl config get-contexts", contextName)
	}
	config, err := clientcmd.NewNonInteractiveClientConfig(raw, contextName, &clientcmd.ConfigOverrides{}, nil).ClientConfig()
	if err != nil {
		return l, err
	}
	if config.Insecure {
		return l, fmt.Errorf("context %q has insecure-skip-tls-verify, so the target could be anyone: give it a certificate-authority", contextName)
	}
	if l.API, err = kube.Connect(config); err != nil {
		return l, err
	}
	published := &corev1.ConfigMap{}
	if err := l.Get(ctx, client.ObjectKey{Namespace: metav1.NamespaceSystem, Name: cluster.RootCAName}, published); err != nil {
		return l, fmt.Errorf("cannot use context %q as an admin: %w", contextName, err)
	}

	bundle := published.Data["ca.crt"]
	if server == "" {
		server, bundle = config.Host, string(l.CA())
		l.endpoint = cluster.Endpoint{TLSServerName: config.ServerName, ProxyURL: secret.New(raw.Clusters[chosen.Cluster].ProxyURL)}
	}
	if l.endpoint.Server, err = cluster.ParseURL(server); err != nil {
		return l, fmt.Errorf("the target's server %w", err)
	}
	if bundle != "" {
		if l.endpoint.CA, err = cluster.ParseBundle(bundle); err != nil {
			return l, fmt.Errorf("the target's CA %w", err)
		}
	}
	return l, nil
}

// try shows that a ServiceAccount's token works at the endpoint, before Latchkey is given it.
func (l login) try(ctx context.Context, token secret.Value) error {
	api, err := kube.Connect(kubeconfig.Login{Endpoint: l.endpoint}.Config())
	if err != nil {
		return err
	}
	defer api.Close()
	err = retry.OnError(retry.DefaultBackoff, apierrors.IsUnauthorized, func() error { return api.Login(ctx, token) })
	if apierrors.IsUnauthorized(err) {
		return fmt.Errorf("%s does not accept the cluster's own tokens, as a proxy such as Rancher's does not: "+
			"give the API server's direct address with --target-server", l.endpoint.Server)
	}
	return err
}
