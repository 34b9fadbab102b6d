// +groupName=latchkey.dev
// +kubebuilder:object:generate=true

package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

//go:generate go run sigs.k8s.io/controller-tools/cmd/controller-gen@v0.17.3 object crd paths=. output:crd:dir=../../crds

// GroupVersion is the API of Latchkey's own kinds.
var GroupVersion = schema.GroupVersion{Group: "latchkey.dev", Version: "v1alpha1"}

// AddToScheme registers Latchkey's own kinds.
func AddToScheme(scheme *runtime.Scheme) {
	scheme.AddKnownTypes(GroupVersion,
		&Access{}, &AccessList{},
		&ClusterAccess{}, &ClusterAccessList{},
		&ClusterInvitation{}, &ClusterInvitationList{},
		&Registration{}, &RegistrationList{},
	)
	metav1.AddToGroupVersion(scheme, GroupVersion)
}

// The types of conditions.
const (
	// ConditionReady is true while all that an object asks for is in place and works.
	ConditionReady = "Ready"
	// ConditionServerTrusted is false if the external address shows a certificate that the outputs do not trust.
	ConditionServerTrusted = "ServerTrusted"
	// ConditionTargetReady is false while a remote target cannot be used.
	ConditionTargetReady = "TargetReady"
	// ConditionSelfRenewing is true while a remote target can be served without its kubeconfig.
	ConditionSelfRenewing = "SelfRenewing"
)

// Duration is Go's, plus d and w: 90m, 1.5h, 7d, 1d12h.
// +kubebuilder:validation:MaxLength=64
// +kubebuilder:validation:XValidation:rule=`self.matches(r'^\s*(([0-9]+(\.[0-9]*)?|\.[0-9]+)(ns|us|µs|ms|s|m|h|d|w)\s*)*(0*[1-9][0-9]*(\.[0-9]*)?|0*\.0*[1-9][0-9]*)(ns|us|µs|ms|s|m|h|d|w)\s*(([0-9]+(\.[0-9]*)?|\.[0-9]+)(ns|us|µs|ms|s|m|h|d|w)\s*)*$')`,message="write a positive duration, such as 90m, 1.5h, 7d or 1d12h"
type Duration string

// NamespaceName is the name of a namespace.
// +kubebuilder:validation:MaxLength=63
// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
type NamespaceName string

// SecretName is the name of a Secret.
// +kubebuilder:validation:MaxLength=253
// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$`
type SecretName string

// AccountName is the name of a ServiceAccount.
// +kubebuilder:validation:MaxLength=253
// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$`
type AccountName string

// SecretKey is a key of a Secret's data.
// +kubebuilder:validation:MaxLength=253
// +kubebuilder:validation:Pattern=`^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$`
type SecretKey string

// RoleName is the name of a Role or a ClusterRole.
// +kubebuilder:validation:MaxLength=253
// +kubebuilder:validation:Pattern=`^[^/%]+$`
type RoleName string
