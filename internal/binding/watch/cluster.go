// Package watch has the bindings that several hooks share, each with the function that
// turns its snapshots into what the engine takes. It imports binding, and no capability.
package watch

import (
	"net"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/utils/ptr"

	"github.com/latchkey-dev/latchkey/internal/binding"
	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/kube/cluster"
	"github.com/latchkey-dev/latchkey/internal/kube/nodemanager"
	"github.com/latchkey-dev/latchkey/internal/kube/platform"
)

// ClusterBindings are what Cluster reads. A capability watches them
// itself, because values from another hook's queue could come too late.
var ClusterBindings = []binding.Watch{clusterInfo, rootCA, platformAddresses, apiEndpoints, guess}

var (
	clusterInfo = binding.Binding[cluster.Info]{
		Name: "cluster-info", Kind: kube.ConfigMap, Namespace: metav1.NamespacePublic, Named: "cluster-info",
		Reads: binding.Reads{".data.kubeconfig"}, Filter: binding.Typed(filterClusterInfo),
	}
	rootCA = binding.Binding[string]{
		Name: "root-ca", Kind: kube.ConfigMap, Namespace: metav1.NamespaceSystem, Named: cluster.RootCAName,
		Reads: binding.Reads{".data"}, Filter: binding.Typed(func(c *corev1.ConfigMap) (string, bool) { return c.Data["ca.crt"], true }),
	}
	platformAddresses = binding.Binding[[]string]{
		Name: "platform-addresses", Kind: kube.Secret, Namespace: nodemanager.Namespace, If: platform.Platform.HasNodeManager,
		Labels: &metav1.LabelSelector{MatchLabels: nodemanager.Labels},
		Reads:  binding.Reads{".data." + nodemanager.KeyAddresses}, Filter: binding.Typed(nodemanager.Addresses),
	}
	apiEndpoints = binding.Binding[[]string]{
		Name: "api-endpoints", Kind: discoveryv1.SchemeGroupVersion.WithKind("EndpointSlice"), Namespace: metav1.NamespaceDefault, Named: "kubernetes",
		Reads: binding.Reads{".ports", ".endpoints"}, Filter: binding.Typed(filterEndpoints),
	}
	guess = binding.Binding[cluster.Guess]{
		Name: "address-guess", Kind: kube.ConfigMap, Namespace: binding.InModule, Named: cluster.GuessName, Reads: binding.Reads{".data"},
		Filter: binding.Typed(func(c *corev1.ConfigMap) (cluster.Guess, bool) { return cluster.GuessIn(c.Data), true }),
	}
)

func filterClusterInfo(info *corev1.ConfigMap) (cluster.Info, bool) {
	config, err := clientcmd.Load([]byte(info.Data["kubeconfig"]))
	if err != nil || len(config.Clusters) != 1 {
		return cluster.Info{}, false
	}
	var found cluster.Info
	for _, only := range config.Clusters {
		found = cluster.Info{Server: only.Server, CA: string(only.CertificateAuthorityData)}
	}
	return found, true
}

func filterEndpoints(slice *discoveryv1.EndpointSlice) ([]string, bool) {
	if len(slice.Ports) == 0 {
		return nil, false
	}
	port := strconv.Itoa(int(ptr.Deref(slice.Ports[0].Port, 443)))
	var urls []string
	for _, endpoint := range slice.Endpoints {
		if len(endpoint.Addresses) > 0 && ptr.Deref(endpoint.Conditions.Ready, true) {
			urls = append(urls, "https://"+net.JoinHostPort(endpoint.Addresses[0], port))
		}
	}
	return urls, true
}

// Cluster gathers all that is known of this cluster's address and CA.
func Cluster(in *binding.Input) cluster.Sources {
	return cluster.Sources{
		Settings:  in.Settings.Cluster,
		Info:      clusterInfo.One(in),
		Published: slices.Concat(platformAddresses.All(in)...),
		Endpoints: apiEndpoints.One(in),
		Guess:     guess.One(in),
		RootCA:    rootCA.One(in),
		ClientCA:  string(in.API.CA()),
	}
}
