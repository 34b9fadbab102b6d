package controlplane

import (
	"context"
	"encoding/base64"
	"fmt"

	"k8s.io/client-go/discovery"
)

// AddKubeadmConfig creates what a joining kubeadm reads with its token.
func (p *Plane) AddKubeadmConfig(ctx context.Context) error {
	version, err := discovery.NewDiscoveryClientForConfigOrDie(p.Config).ServerVersion()
	if err != nil {
		return err
	}
	return p.Apply(ctx, `
apiVersion: v1
kind: ConfigMap
metadata: {name: kubeadm-config, namespace: kube-system}
data:
  ClusterConfiguration: |
    apiVersion: kubeadm.k8s.io/v1beta4
    kind: ClusterConfiguration
    kubernetesVersion: `+version.GitVersion+`
---
apiVersion: v1
kind: ConfigMap
metadata: {name: kubelet-config, namespace: kube-system}
data:
  kubelet: |
    apiVersion: kubelet.config.k8s.io/v1beta1
    kind: KubeletConfiguration
`)
}

// AddClusterInfo publishes cluster-info for anyone to read, as kubeadm init does.
func (p *Plane) AddClusterInfo(ctx context.Context) error {
	return p.Apply(ctx, fmt.Sprintf(`
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: cluster-info, namespace: kube-public}
rules: [{apiGroups: [""], resources: [configmaps], resourceNames: [cluster-info], verbs: [get]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: cluster-info, namespace: kube-public}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: cluster-info}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: User, name: "system:anonymous"}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: cluster-info, namespace: kube-public}
data:
  kubeconfig: |
    apiVersion: v1
    kind: Config
    clusters: [{name: "", cluster: {server: %q, certificate-authority-data: %s}}]
`, p.URL(), base64.StdEncoding.EncodeToString(p.bundle)))
}
