package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Access keeps rotating credentials for a ServiceAccount of its own namespace.
// +kubebuilder:object:root=true
// +kubebuilder:resource:categories=latchkey
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Expires",type=string,JSONPath=`.status.outputs[0].expiresAt`
// +kubebuilder:printcolumn:name="Ends",type=string,JSONPath=`.spec.expiresAt`
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type Access struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// The account, and how its tokens can be had.
	Spec AccessSpec `json:"spec"`
	// What Latchkey has observed.
	// +kubebuilder:default={}
	Status ClusterAccessStatus `json:"status,omitempty"`
}

// AccessList is a list of Access.
// +kubebuilder:object:root=true
type AccessList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Access `json:"items"`
}

// AccessSpec is an account, and how its tokens can be had.
// +kubebuilder:validation:XValidation:rule="(has(self.outputs) && size(self.outputs) > 0) || (has(self.logins) && size(self.logins) > 0)",message="give outputs, logins, or both"
type AccessSpec struct {
	// A ServiceAccount in this namespace. Give it its rights with ordinary RBAC.
	ServiceAccountName AccountName `json:"serviceAccountName"`
	// The Secrets to publish in this namespace. Each has a token of its own.
	// +kubebuilder:validation:MaxItems=8
	// +listType=map
	// +listMapKey=name
	Outputs []LocalOutput `json:"outputs,omitempty"`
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
}
