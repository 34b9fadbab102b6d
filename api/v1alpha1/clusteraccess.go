package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// ClusterAccess keeps rotating credentials, with exactly the rights asked for, in Secrets.
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=latchkey
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Expires",type=string,JSONPath=`.status.outputs[0].expiresAt`
// +kubebuilder:printcolumn:name="Ends",type=string,JSONPath=`.spec.expiresAt`
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type ClusterAccess struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// The rights, and where the credentials go.
	Spec ClusterAccessSpec `json:"spec"`
	// What Latchkey has observed.
	// +kubebuilder:default={}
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
// +kubebuilder:validation:XValidation:rule="(has(self.outputs) && size(self.outputs) > 0) || (has(self.logins) && size(self.logins) > 0)",message="give outputs, logins, or both"
// +kubebuilder:validation:XValidation:rule="!has(self.target) || !has(self.logins) || size(self.logins) == 0",message="logins cannot have a target: install Latchkey in that cluster, and log in there"
type ClusterAccessSpec struct {
	// The roles to bind. There is no default.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=8
	// +listType=atomic
	Grants []Grant `json:"grants"`
	// The Secrets to publish. Each has a token of its own.
	// +kubebuilder:validation:MaxItems=8
	// +listType=map
	// +listMapKey=namespace
	// +listMapKey=name
	Outputs []Output `json:"outputs,omitempty"`
	// Whose OIDC tokens the gateway trades for a token of this access.
	// +kubebuilder:validation:MaxItems=8
	// +listType=atomic
	Logins []Login `json:"logins,omitempty"`
	// How long a token lasts, at least 10m. By default the setting `clusterAccess.ttl`.
	TTL Duration `json:"ttl,omitempty"`
	// How much of the `ttl` is left when a token is replaced. By default half.
	RenewBefore Duration `json:"renewBefore,omitempty"`
	// When access ends, such as `2030-01-31T18:00:00Z`. The object and its outputs stay.
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=64
	// +kubebuilder:validation:XValidation:rule=`self.matches(r'^[1-9]\d{3}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]([01]\d|2[0-3]):[0-5]\d)$') && timestamp(self.substring(0, 19) + 'Z').getFullYear() > 0`,message="write a date with a time and a zone, such as 2030-01-31T18:00:00Z or 2030-01-31T18:00:00+01:00"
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
	// The state of the logins.
	Logins *LoginsStatus `json:"logins,omitempty"`
	// The last login, as the gateway reports it.
	LastLogin *LastLogin `json:"lastLogin,omitempty"`
	// What is known of the target. An Access has none.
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
