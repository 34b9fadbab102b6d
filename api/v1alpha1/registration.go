package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The labels of registrations.
const (
	// LabelEntrypoint is set to "true" by a user, on a Secret in the module's namespace.
	LabelEntrypoint = "latchkey.dev/registration-entrypoint"
	// LabelNameHash covers the mode, the code and the URL, and names the Registration.
	LabelNameHash = "latchkey.dev/name-hash"
	// LabelContentHash covers the certificate as well.
	LabelContentHash = "latchkey.dev/content-hash"
	// LabelRole says what a registration's Secret holds.
	LabelRole = "latchkey.dev/role"
)

// The keys of an entrypoint. The Secrets that a Registration names use the same ones.
const (
	KeyRegistrationType = "registrationType"
	KeyRegCode          = "regCode"
	KeyRegistrationURL  = "registrationUrl"
	KeyCertificate      = "certificate"
)

// Registration asks a vendor's controller to register this cluster. Latchkey makes it from an entrypoint Secret.
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=latchkey
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Mode",type=string,JSONPath=`.spec.mode`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Entrypoint",type=string,JSONPath=`.metadata.annotations.latchkey\.dev/source`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type Registration struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// How to register.
	Spec RegistrationSpec `json:"spec"`
	// What Latchkey and the consumer have observed.
	// +kubebuilder:default={}
	Status RegistrationStatus `json:"status,omitempty"`
}

// RegistrationList is a list of Registration.
// +kubebuilder:object:root=true
type RegistrationList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Registration `json:"items"`
}

// RegistrationMode is how a cluster is registered.
// +kubebuilder:validation:Enum=online;offline
type RegistrationMode string

// The modes.
const (
	Online  RegistrationMode = "online"
	Offline RegistrationMode = "offline"
)

// RegistrationSpec is how to register.
type RegistrationSpec struct {
	// Whether the consumer calls the vendor, or is given a certificate.
	Mode RegistrationMode `json:"mode"`
	// The code and where to send it.
	RegistrationRequest *RegistrationRequest `json:"registrationRequest,omitempty"`
	// The Secret whose key `certificate` holds the offline certificate, once there is one.
	OfflineRegistrationCertificateSecretRef *corev1.SecretReference `json:"offlineRegistrationCertificateSecretRef,omitempty"`
}

// RegistrationRequest is the code and where to send it.
type RegistrationRequest struct {
	// The Secret whose key `regCode` holds the code.
	RegistrationCodeSecretRef *corev1.SecretReference `json:"registrationCodeSecretRef,omitempty"`
	// The vendor's URL. If empty, the consumer's own default.
	RegistrationAPIURL string `json:"registrationAPIUrl,omitempty"`
}

// RegistrationStatus is what Latchkey and the consumer have observed.
type RegistrationStatus struct {
	// The generation that Latchkey last saw.
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// The consumer's conditions. Until it sets `Ready`, Latchkey does, to say that the Secrets are in place.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}
