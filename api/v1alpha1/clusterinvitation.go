package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// ClusterInvitation gives another cluster's Fleet agent what it needs to register here, until a deadline.
// +kubebuilder:object:root=true
// +kubebuilder:resource:categories=latchkey
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Expires",type=string,JSONPath=`.status.expiresAt`
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type ClusterInvitation struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// How long the invitation stands, and for whom.
	// +kubebuilder:default={}
	Spec ClusterInvitationSpec `json:"spec,omitempty"`
	// What Latchkey has observed.
	// +kubebuilder:default={}
	Status ClusterInvitationStatus `json:"status,omitempty"`
}

// ClusterInvitationList is a list of ClusterInvitation.
// +kubebuilder:object:root=true
type ClusterInvitationList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []ClusterInvitation `json:"items"`
}

// ClusterInvitationSpec is how long an invitation stands, and for whom.
// +kubebuilder:validation:XValidation:rule="!has(self.maxClusters) || !has(self.clientIDs) || size(self.clientIDs) <= self.maxClusters",message="each of clientIDs counts towards maxClusters: raise that, or leave it out"
type ClusterInvitationSpec struct {
	// The time from the invitation's start to its deadline, at which it deletes itself unless Argo CD, Flux or Helm tracks it.
	// +kubebuilder:default="24h"
	TTL Duration `json:"ttl,omitempty"`
	// How many clusters may register with it. By default one, or as many as `clientIDs` has.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=500
	MaxClusters int `json:"maxClusters,omitempty"`
	// The client IDs of clusters that may register although Fleet already knows them. Whoever holds the invitation can be any of these.
	// +kubebuilder:validation:MaxItems=50
	// +listType=set
	ClientIDs []ClientID `json:"clientIDs,omitempty"`
}

// ClientID is how Fleet tells clusters apart: by default the UID of the cluster's kube-system.
// +kubebuilder:validation:MaxLength=253
// +kubebuilder:validation:Pattern=`^\s*\S+\s*$`
type ClientID string

// ClusterInvitationStatus is what Latchkey has observed.
type ClusterInvitationStatus struct {
	// The generation that this status is about.
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// `Ready`.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// The Secret, beside the invitation, whose key `values` is for the agent's chart.
	SecretName string `json:"secretName,omitempty"`
	// The start, from which `ttl` counts.
	StartedAt *metav1.Time `json:"startedAt,omitempty"`
	// The deadline.
	ExpiresAt *metav1.Time `json:"expiresAt,omitempty"`
	// The ClusterRegistrations that were made with this invitation, newest first.
	// +listType=atomic
	Registrations []string `json:"registrations,omitempty"`
}
