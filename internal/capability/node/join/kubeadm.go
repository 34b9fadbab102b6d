package join

import (
	"cmp"
	"net"
	"net/url"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"

	"github.com/latchkey-dev/latchkey/internal/kube/secret"
)

// These are the fields of kubeadm's JoinConfiguration that Latchkey sets.
// kubeadm's own types cannot be imported apart from the rest of Kubernetes.
type (
	joinConfiguration struct {
		APIVersion       string           `json:"apiVersion"`
		Kind             string           `json:"kind"`
		Discovery        discovery        `json:"discovery"`
		NodeRegistration nodeRegistration `json:"nodeRegistration,omitzero"`
	}
	discovery struct {
		BootstrapToken *tokenDiscovery `json:"bootstrapToken,omitempty"`
		File           *fileDiscovery  `json:"file,omitempty"`
	}
	tokenDiscovery struct {
		Token             string   `json:"token"`
		APIServerEndpoint string   `json:"apiServerEndpoint"`
		CACertHashes      []string `json:"caCertHashes"`
	}
	fileDiscovery struct {
		KubeConfigPath string `json:"kubeConfigPath"`
	}
	nodeRegistration struct {
		KubeletExtraArgs []argument     `json:"kubeletExtraArgs,omitempty"`
		Taints           []corev1.Taint `json:"taints,omitempty"`
	}
	argument struct {
		Name  string `json:"name"`
		Value string `json:"value"`
	}
)

func (f Format) kubeadm(token secret.Value, signed bool) ([]byte, error) {
	config := joinConfiguration{
		APIVersion:       "kubeadm.k8s.io/v1beta4",
		Kind:             "JoinConfiguration",
		NodeRegistration: nodeRegistration{Taints: f.Node.Taints},
	}
	if len(f.Node.Labels) > 0 {
		config.NodeRegistration.KubeletExtraArgs = []argument{{Name: "node-labels", Value: labels.Set(f.Node.Labels).String()}}
	}
	address, err := url.Parse(f.Endpoint.Server)
	if err != nil {
		return nil, err
	}
	// Token discovery takes a host and a port, and has no room for a path.
	if signed && address.Path == "" {
		config.Discovery.BootstrapToken = &tokenDiscovery{
			Token:             token.Reveal(),
			APIServerEndpoint: net.JoinHostPort(address.Hostname(), cmp.Or(address.Port(), "443")),
			CACertHashes:      f.Endpoint.CA.Hashes(),
		}
	} else {
		config.Discovery.File = &fileDiscovery{KubeConfigPath: KeyKubeconfig}
	}
	text, err := yaml.Marshal(config)
	if len(f.Node.Annotations) > 0 {
		text = append([]byte("# kubeadm cannot give a Node the group's annotations. join.sh does.\n"), text...)
	}
	return text, err
}

// DiscoversByToken reports whether the JoinConfiguration in a Secret's data depends on cluster-info.
func DiscoversByToken(data map[string][]byte) bool {
	var config joinConfiguration
	return yaml.Unmarshal(data[KeyKubeadm], &config) == nil && config.Discovery.BootstrapToken != nil
}

// IsPatch reports whether kubeadm applies a patch file of this name when a worker joins.
func IsPatch(name string) bool {
	return strings.HasPrefix(name, "kubeletconfiguration") && (strings.HasSuffix(name, ".yaml") || strings.HasSuffix(name, ".json"))
}
