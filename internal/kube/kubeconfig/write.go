// Package kubeconfig writes and reads kubeconfig files. It imports clientcmd,
// cluster and secret, and never runs a program, opens a file or makes a request.
package kubeconfig

import (
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/latchkey-dev/latchkey/internal/kube/cluster"
	"github.com/latchkey-dev/latchkey/internal/kube/secret"
)

// Write renders a kubeconfig whose one cluster, user and context are all called name.
func Write(name, namespace string, endpoint cluster.Endpoint, token secret.Value) ([]byte, error) {
	return clientcmd.Write(clientcmdapi.Config{
		Clusters: map[string]*clientcmdapi.Cluster{name: {
			Server:                   endpoint.Server,
			CertificateAuthorityData: endpoint.CA.PEM(),
			TLSServerName:            endpoint.TLSServerName,
			ProxyURL:                 endpoint.ProxyURL.Reveal(),
		}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {Token: token.Reveal()}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name, Namespace: namespace}},
		CurrentContext: name,
	})
}
