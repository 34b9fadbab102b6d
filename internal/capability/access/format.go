package access

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/kube/cluster"
	"github.com/latchkey-dev/latchkey/internal/kube/kubeconfig"
	"github.com/latchkey-dev/latchkey/internal/kube/secret"
)

// Format is one output's Secret.
type Format struct {
	// Name is that of the access.
	Name     string
	Grants   []v1alpha1.Grant
	Output   v1alpha1.Output
	Endpoint cluster.Endpoint
}

// argoConfig is the part of Argo CD's ClusterConfig that Latchkey sets.
type argoConfig struct {
	BearerToken     string `json:"bearerToken"`
	ProxyURL        string `json:"proxyUrl,omitempty"`
	TLSClientConfig struct {
		Insecure   bool   `json:"insecure"`
		ServerName string `json:"serverName,omitempty"`
		CAData     []byte `json:"caData,omitempty"`
	} `json:"tlsClientConfig"`
}

// Type is the same for all formats that have a choice, so that one can become another in place.
func (f Format) Type() corev1.SecretType {
	if f.Output.Format == v1alpha1.FormatClusterAPI {
		return clusterAPIType
	}
	return corev1.SecretTypeOpaque
}

func (f Format) key() string {
	if f.Output.Format == v1alpha1.FormatClusterAPI {
		return clusterAPIKey
	}
	return cmp.Or(string(f.Output.Key), "kubeconfig")
}

// labelsOf has an output's own labels, and those by which its reader finds it.
func labelsOf(output v1alpha1.Output) map[string]string {
	labels := map[string]string{}
	maps.Copy(labels, output.Labels)
	switch output.Format {
	case v1alpha1.FormatArgoCD:
		labels["argocd.argoproj.io/secret-type"] = "cluster"
	case v1alpha1.FormatClusterAPI:
		labels[clusterAPILabel], _ = clusterName(output)
	}
	return labels
}

// Token implements credential.Format.
func (f Format) Token(data map[string][]byte) (secret.Value, error) {
	switch f.Output.Format {
	case v1alpha1.FormatToken:
		return secret.New(string(data["token"])), nil
	case v1alpha1.FormatArgoCD:
		var config argoConfig
		err := json.Unmarshal(data["config"], &config)
		return secret.New(config.BearerToken), err
	case v1alpha1.FormatKubeconfig, v1alpha1.FormatClusterAPI, "":
		return kubeconfig.Token(data[f.key()])
	default:
		return secret.Value{}, f.unknown()
	}
}

// Render implements credential.Format.
func (f Format) Render(_ context.Context, token secret.Value) (map[string][]byte, error) {
	switch f.Output.Format {
	case v1alpha1.FormatToken:
		return withoutEmpty(map[string]string{"token": token.Reveal(), "ca.crt": string(f.Endpoint.CA.PEM()), "server": f.Endpoint.Server}), nil
	case v1alpha1.FormatArgoCD:
		return f.argoCD(token)
	case v1alpha1.FormatKubeconfig, v1alpha1.FormatClusterAPI, "":
		config, err := kubeconfig.Write(f.Name, onlyNamespace(f.Grants), f.Endpoint, token)
		return map[string][]byte{f.key(): config}, err
	default:
		return nil, f.unknown()
	}
}

func (f Format) unknown() error {
	return fmt.Errorf("the format %q is not known to this release", f.Output.Format)
}

// onlyNamespace is empty unless all of the grants are in one.
func onlyNamespace(grants []v1alpha1.Grant) string {
	if namespaces := namespacesOf(grants); len(namespaces) == 1 {
		return string(namespaces[0])
	}
	return ""
}

// namespacesOf are those of the grants, or none if one is cluster-wide.
func namespacesOf(grants []v1alpha1.Grant) []v1alpha1.NamespaceName {
	var namespaces []v1alpha1.NamespaceName
	for _, grant := range grants {
		if grant.Namespace == "" {
			return nil
		}
		namespaces = append(namespaces, grant.Namespace)
	}
	slices.Sort(namespaces)
	return slices.Compact(namespaces)
}

func (f Format) argoCD(token secret.Value) (map[string][]byte, error) {
	config := argoConfig{BearerToken: token.Reveal(), ProxyURL: f.Endpoint.ProxyURL.Reveal()}
	config.TLSClientConfig.ServerName, config.TLSClientConfig.CAData = f.Endpoint.TLSServerName, f.Endpoint.CA.PEM()
	encoded, err := json.Marshal(config) //nolint:gosec // This is the Secret that the token is for.

	options := *cmp.Or(f.Output.ArgoCD, &v1alpha1.ArgoCD{})
	if len(options.Namespaces) == 0 {
		// Otherwise Argo CD would list the whole cluster, and fail.
		options.Namespaces = namespacesOf(f.Grants)
	}
	namespaces := make([]string, len(options.Namespaces))
	for i, namespace := range options.Namespaces {
		namespaces[i] = string(namespace)
	}
	data := map[string]string{
		"name": cmp.Or(options.Name, f.Name), "server": argoServer(f.Output, f.Endpoint.Server), "config": string(encoded),
		"project": options.Project, "namespaces": strings.Join(namespaces, ","),
	}
	if options.ClusterResources {
		data["clusterResources"] = "true"
	}
	if options.Shard != nil {
		data["shard"] = strconv.Itoa(int(*options.Shard))
	}
	return withoutEmpty(data), err
}

func withoutEmpty(texts map[string]string) map[string][]byte {
	data := map[string][]byte{}
	for key, text := range texts {
		if text != "" {
			data[key] = []byte(text)
		}
	}
	return data
}
