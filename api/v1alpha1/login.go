package v1alpha1

import (
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Login admits the holders of certain OIDC tokens.
type Login struct {
	// The name of an issuer in the setting `gateway.issuers`.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	Issuer string `json:"issuer"`
	// What the token must claim. A value is a string, a prefix that ends in `*`, or a list of those. A nested
	// claim is named by its path, such as `kubernetes.io/namespace`. One of the issuer's `identifiedBy` must be given, with no `*`.
	// ---
	// With a schema for the values, the API server would drop a claim that was left empty, and so widen the login.
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	// +kubebuilder:validation:MinProperties=1
	// +kubebuilder:validation:MaxProperties=16
	Claims map[string]apiextensionsv1.JSON `json:"claims"`
}

// LoginsStatus is the state of an access's logins.
type LoginsStatus struct {
	// Whether the gateway has been given all of them.
	Ready bool `json:"ready"`
	// Why it has not.
	Reason string `json:"reason,omitempty"`
	// The cause, and the cure.
	Message string `json:"message,omitempty"`
	// The last value of the annotation `latchkey.dev/revoke` that was carried out for them.
	LastHandledRevoke string `json:"lastHandledRevoke,omitempty"`
	// When that was. No OIDC token that was issued until then is accepted.
	RevokedAt *metav1.Time `json:"revokedAt,omitempty"`
}

// LastLogin is one login at the gateway.
type LastLogin struct {
	// When it was.
	At metav1.Time `json:"at"`
	// The issuer's name in the settings.
	// +kubebuilder:validation:MaxLength=63
	Issuer string `json:"issuer"`
	// The OIDC token's subject.
	// +kubebuilder:validation:MaxLength=256
	// +optional
	Subject string `json:"subject"`
	// The ID of the token that was given out, which the audit log has in `authentication.kubernetes.io/credential-id`.
	// +kubebuilder:validation:MaxLength=64
	// +optional
	TokenID string `json:"tokenID"`
}
