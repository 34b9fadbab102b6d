package kube

import (
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
)

// The built-in kinds that are read in several places.
var (
	Namespace      = corev1.SchemeGroupVersion.WithKind("Namespace")
	Secret         = corev1.SchemeGroupVersion.WithKind("Secret")
	ConfigMap      = corev1.SchemeGroupVersion.WithKind("ConfigMap")
	ServiceAccount = corev1.SchemeGroupVersion.WithKind("ServiceAccount")
	CRD            = apiextensionsv1.SchemeGroupVersion.WithKind("CustomResourceDefinition")
	Policy         = admissionv1.SchemeGroupVersion.WithKind("ValidatingAdmissionPolicy")
	PolicyBinding  = admissionv1.SchemeGroupVersion.WithKind("ValidatingAdmissionPolicyBinding")
)

// RBAC is one of RBAC's kinds.
func RBAC(kind string) schema.GroupVersionKind { return rbacv1.SchemeGroupVersion.WithKind(kind) }

// Foreign is another project's kind, whose CRD may come and go.
type Foreign struct {
	schema.GroupKind
	CRD string
	// Versions are those that Latchkey can read, best first.
	Versions []string
}

// NodeGroup is Deckhouse's kind.
var NodeGroup = Foreign{
	GroupKind: schema.GroupKind{Group: "deckhouse.io", Kind: "NodeGroup"},
	CRD:       "nodegroups.deckhouse.io", Versions: []string{"v1"},
}

// WorkloadGroup is Istio's kind.
var WorkloadGroup = Foreign{
	GroupKind: schema.GroupKind{Group: "networking.istio.io", Kind: "WorkloadGroup"},
	CRD:       "workloadgroups.networking.istio.io", Versions: []string{"v1", "v1beta1", "v1alpha3"},
}

// ClusterRegistration is Fleet's kind.
var ClusterRegistration = Foreign{
	GroupKind: schema.GroupKind{Group: "fleet.cattle.io", Kind: "ClusterRegistration"},
	CRD:       "clusterregistrations.fleet.cattle.io", Versions: []string{"v1alpha1"},
}

// FleetCluster is the kind that Fleet makes for each cluster that has registered.
var FleetCluster = Foreign{
	GroupKind: schema.GroupKind{Group: "fleet.cattle.io", Kind: "Cluster"},
	CRD:       "clusters.fleet.cattle.io", Versions: []string{"v1alpha1"},
}

// ModuleConfig is the kind in which Deckhouse keeps a module's settings.
var ModuleConfig = Foreign{
	GroupKind: schema.GroupKind{Group: "deckhouse.io", Kind: "ModuleConfig"},
	CRD:       "moduleconfigs.deckhouse.io", Versions: []string{"v1alpha1"},
}

// Scheme has the Go types that Latchkey reads and writes.
var Scheme = NewScheme()

// Mapper finds a kind's resource without discovery, which would cost requests
// on every start of an executable hook, and more for every remote cluster.
var Mapper = newMapper()

// NewScheme returns a copy of Scheme, for a client that adds to it.
func NewScheme() *runtime.Scheme {
	scheme := runtime.NewScheme()
	utilruntime.Must(clientgoscheme.AddToScheme(scheme))
	utilruntime.Must(apiextensionsv1.AddToScheme(scheme))
	v1alpha1.AddToScheme(scheme)
	return scheme
}

func newMapper() meta.RESTMapper {
	clusterScoped := sets.New(
		"Namespace", "Node", "ClusterRole", "ClusterRoleBinding", "CertificateSigningRequest",
		"TokenReview", "SelfSubjectReview", "CustomResourceDefinition",
		"ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding", "NodeGroup", "ModuleConfig", "ClusterAccess", "Registration",
	)
	mapper := meta.NewDefaultRESTMapper(nil)
	add := func(kind schema.GroupVersionKind) {
		if clusterScoped.Has(kind.Kind) {
			mapper.Add(kind, meta.RESTScopeRoot)
		} else {
			mapper.Add(kind, meta.RESTScopeNamespace)
		}
	}
	for kind := range Scheme.AllKnownTypes() {
		add(kind)
	}
	for _, foreign := range []Foreign{NodeGroup, WorkloadGroup, ClusterRegistration, FleetCluster, ModuleConfig} {
		for _, version := range foreign.Versions {
			add(foreign.WithVersion(version))
		}
	}
	return mapper
}
