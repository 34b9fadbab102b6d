package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Format is the shape of an output.
// +kubebuilder:validation:Enum=Kubeconfig;Token;ArgoCD;ClusterAPI
type Format string

// The formats.
const (
	FormatKubeconfig Format = "Kubeconfig"
	FormatToken      Format = "Token"
	FormatArgoCD     Format = "ArgoCD"
	FormatClusterAPI Format = "ClusterAPI"
)

// The values of an output's server, apart from a URL.
const (
	ServerExternal  = "External"
	ServerInCluster = "InCluster"
)

// Output is one published Secret, in any namespace.
type Output struct {
	// The Secret's namespace.
	Namespace   NamespaceName `json:"namespace"`
	LocalOutput `json:",inline"`
}

// LocalOutput is one published Secret, less its namespace.
// +kubebuilder:validation:XValidation:rule="!has(self.key) || self.format == 'Kubeconfig'",message="key is only for the format Kubeconfig"
// +kubebuilder:validation:XValidation:rule="!has(self.argoCD) || self.format == 'ArgoCD'",message="argoCD needs the format ArgoCD"
// +kubebuilder:validation:XValidation:rule="self.format != 'ClusterAPI' || self.name.endsWith('-kubeconfig')",message="the format ClusterAPI needs the name <cluster>-kubeconfig, where <cluster> is the name of the Cluster"
type LocalOutput struct {
	// The Secret's name.
	Name SecretName `json:"name"`
	// `Kubeconfig` has one key. `Token` has `token`, `ca.crt` and `server`. `ArgoCD` is a cluster Secret.
	// `ClusterAPI` is the kubeconfig of a Cluster, and needs the name `<cluster>-kubeconfig`.
	// +kubebuilder:default=Kubeconfig
	Format Format `json:"format,omitempty"`
	// The kubeconfig's key, by default `kubeconfig`. Flux reads `value`.
	Key SecretKey `json:"key,omitempty"`
	// The address in the credential: `External`, `InCluster`, or an https URL. In the format `ArgoCD`
	// any of them may end in a query, such as `?name=apps`, which tells two entries for one cluster apart.
	// +kubebuilder:default=External
	// +kubebuilder:validation:MaxLength=1024
	// +kubebuilder:validation:Pattern=`^((External|InCluster)(\?\S+)?|https://\S+)$`
	Server string `json:"server,omitempty"`
	// More labels for the Secret.
	// +kubebuilder:validation:MaxProperties=32
	Labels map[string]string `json:"labels,omitempty"`
	// More annotations for the Secret.
	// +kubebuilder:validation:MaxProperties=32
	Annotations map[string]string `json:"annotations,omitempty"`
	// How Argo CD sees the cluster.
	ArgoCD *ArgoCD `json:"argoCD,omitempty"`
}

// ArgoCD is how Argo CD sees a cluster.
type ArgoCD struct {
	// The cluster's name, by default that of the access.
	Name string `json:"name,omitempty"`
	// The only project that may use the cluster.
	Project string `json:"project,omitempty"`
	// The namespaces that Argo CD manages. By default those of the grants, or all if a grant is cluster-wide. For an Access, its own.
	// +listType=set
	Namespaces []NamespaceName `json:"namespaces,omitempty"`
	// Whether Argo CD manages cluster-scoped objects as well as those namespaces.
	ClusterResources bool `json:"clusterResources,omitempty"`
	// The shard of the application controller that manages the cluster, from 0. By default Argo CD picks one.
	// +kubebuilder:validation:Minimum=0
	Shard *int32 `json:"shard,omitempty"`
}

// OutputStatus is the state of one published Secret.
type OutputStatus struct {
	// The Secret's namespace.
	Namespace string `json:"namespace"`
	// The Secret's name.
	Name string `json:"name"`
	// Whether it holds a valid token.
	Ready bool `json:"ready"`
	// When the token is replaced.
	RenewAt *metav1.Time `json:"renewAt,omitempty"`
	// When the token expires.
	ExpiresAt *metav1.Time `json:"expiresAt,omitempty"`
	// Why no token is being issued.
	Reason string `json:"reason,omitempty"`
	// The cause, and the cure.
	Message string `json:"message,omitempty"`
}
