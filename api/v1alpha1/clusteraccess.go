package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// ClusterAccess keeps rotating credentials, with exactly the rights asked for, in Secrets.
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=latchkey
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Expires",type=string,JSONPath=`.status.outputs[0].expiresAt`
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type ClusterAccess struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// The rights, and where the credentials go.
	Spec ClusterAccessSpec `json:"spec"`
	// What Latchkey has observed.
	Status ClusterAccessStatus `json:"status,omitempty"`
}

// ClusterAccessList is a list of ClusterAccess.
// +kubebuilder:object:root=true
type ClusterAccessList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []ClusterAccess `json:"items"`
}

// ClusterAccessSpec is the rights, and where the credentials go.
// +kubebuilder:validation:XValidation:rule="has(self.target) == has(oldSelf.target)",message="target cannot be added or removed: make another ClusterAccess"
type ClusterAccessSpec struct {
	// The roles to bind. There is no default.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=8
	// +listType=atomic
	Grants []Grant `json:"grants"`
	// The Secrets to publish. Each has a token of its own.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=8
	// +listType=map
	// +listMapKey=namespace
	// +listMapKey=name
	Outputs []Output `json:"outputs"`
	// How long a token lasts, at least 10m. By default the setting `clusterAccess.ttl`.
	TTL Duration `json:"ttl,omitempty"`
	// How much of the `ttl` is left when a token is replaced. By default half.
	RenewBefore Duration `json:"renewBefore,omitempty"`
	// When access ends. The object and its outputs stay.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Format=date-time
	// +kubebuilder:validation:Pattern=`^[1-9]\d{3}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]([01]\d|2[0-3]):[0-5]\d)$`
	ExpiresAt *metav1.Time `json:"expiresAt,omitempty"`
	// Another cluster, in which the account, the bindings and the tokens are made.
	Target *Target `json:"target,omitempty"`
}

// Grant binds one role.
// +kubebuilder:validation:XValidation:rule="has(self.clusterRole) != has(self.role)",message="give either clusterRole or role"
// +kubebuilder:validation:XValidation:rule="!has(self.role) || has(self.__namespace__)",message="role needs a namespace"
type Grant struct {
	// A ClusterRole to bind: in `namespace`, or without one in the whole cluster.
	ClusterRole RoleName `json:"clusterRole,omitempty"`
	// A Role in `namespace` to bind.
	Role RoleName `json:"role,omitempty"`
	// Where the role applies.
	Namespace NamespaceName `json:"namespace,omitempty"`
}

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

// Output is one published Secret.
// +kubebuilder:validation:XValidation:rule="!has(self.key) || self.format == 'Kubeconfig'",message="key is only for the format Kubeconfig"
// +kubebuilder:validation:XValidation:rule="!has(self.argoCD) || self.format == 'ArgoCD'",message="argoCD needs the format ArgoCD"
// +kubebuilder:validation:XValidation:rule="self.format != 'ClusterAPI' || self.name.endsWith('-kubeconfig')",message="the format ClusterAPI needs the name <cluster>-kubeconfig, where <cluster> is the name of the Cluster"
type Output struct {
	// The Secret's namespace.
	Namespace NamespaceName `json:"namespace"`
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
	// The cluster's name, by default that of the ClusterAccess.
	Name string `json:"name,omitempty"`
	// The only project that may use the cluster.
	Project string `json:"project,omitempty"`
	// The namespaces that Argo CD manages. By default those of the grants, or all if a grant is cluster-wide.
	// +listType=set
	Namespaces []NamespaceName `json:"namespaces,omitempty"`
	// Whether Argo CD manages cluster-scoped objects as well as those namespaces.
	ClusterResources bool `json:"clusterResources,omitempty"`
	// The shard of the application controller that manages the cluster, from 0. By default Argo CD picks one.
	// +kubebuilder:validation:Minimum=0
	Shard *int32 `json:"shard,omitempty"`
}

// Target is another cluster.
// +kubebuilder:validation:XValidation:rule="!has(self.mayGrant) || size(self.mayGrant) == 0 || (has(self.selfRenew) && self.selfRenew)",message="mayGrant needs selfRenew"
type Target struct {
	// A kubeconfig for the target. It cannot be changed to another Secret.
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="kubeconfigSecretRef cannot change: edit the Secret, or make another ClusterAccess"
	KubeconfigSecretRef KubeconfigReference `json:"kubeconfigSecretRef"`
	// The kubeconfig's context, by default the current one.
	Context string `json:"context,omitempty"`
	// Whether Latchkey keeps a credential of its own for the target, so that the kubeconfig can be deleted.
	SelfRenew bool `json:"selfRenew,omitempty"`
	// How long that credential lasts. It is renewed at half, and so outlasts an outage of half this.
	// +kubebuilder:default="7d"
	RenewerTTL Duration `json:"renewerTTL,omitempty"`
	// Grants that can be added later with no kubeconfig. Listing one here does not grant it.
	// +kubebuilder:validation:MaxItems=8
	// +listType=atomic
	MayGrant []Grant `json:"mayGrant,omitempty"`
	// Labels for the namespace that Latchkey makes in the target.
	// +kubebuilder:validation:MaxProperties=32
	NamespaceLabels map[string]string `json:"namespaceLabels,omitempty"`
	// Vouches, once, for a kubeconfig with another address or CA than the target is known by. A condition gives the value.
	// +kubebuilder:validation:Pattern=`^[0-9a-f]{32}$`
	Fingerprint string `json:"fingerprint,omitempty"`
}

// KubeconfigReference is a key of a Secret.
type KubeconfigReference struct {
	// The Secret's namespace.
	Namespace NamespaceName `json:"namespace"`
	// The Secret's name.
	Name SecretName `json:"name"`
	// The key that holds the kubeconfig.
	// +kubebuilder:default=value
	Key SecretKey `json:"key,omitempty"`
}

// ClusterAccessStatus is what Latchkey has observed.
type ClusterAccessStatus struct {
	// The generation that this status is about.
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// `Ready`, and where they apply `ServerTrusted`, `TargetReady` and `SelfRenewing`.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// The user that the tokens log in as.
	Account string `json:"account,omitempty"`
	// The state of each output.
	// +listType=atomic
	Outputs []OutputStatus `json:"outputs,omitempty"`
	// What is known of the target.
	Target *TargetStatus `json:"target,omitempty"`
}

// TargetStatus is what is known of another cluster.
type TargetStatus struct {
	// Its address.
	Server string `json:"server,omitempty"`
	// The `resourceVersion` of the kubeconfig's Secret when that was last looked at.
	ObservedKubeconfig string `json:"observedKubeconfig,omitempty"`
	// The last value of the annotation `latchkey.dev/revoke` that was carried out in full.
	LastHandledRevoke string `json:"lastHandledRevoke,omitempty"`
	// Latchkey's own credential there, if it has one.
	Renewer *RenewerStatus `json:"renewer,omitempty"`
}

// RenewerStatus is the state of Latchkey's own credential in another cluster.
type RenewerStatus struct {
	// What it can grant with no kubeconfig.
	// +listType=atomic
	Grantable []Grant `json:"grantable,omitempty"`
	// When it was issued.
	IssuedAt *metav1.Time `json:"issuedAt,omitempty"`
	// When it is replaced.
	RenewAt *metav1.Time `json:"renewAt,omitempty"`
	// When it expires, as the target granted that.
	ExpiresAt *metav1.Time `json:"expiresAt,omitempty"`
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
