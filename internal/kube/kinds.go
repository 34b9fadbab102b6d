package kube

import (
	"strings"
	"sync"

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

// Kind is a kind that a CRD defines, and that so may come and go.
type Kind struct {
	schema.GroupKind
	CRD string
	// Versions are those that Latchkey can read, best first.
	Versions   []string
	Namespaced bool
	// Short, if set, is another name by which the plugin takes it.
	Short string
}

// Own reports whether it is one of Latchkey's.
func (k Kind) Own() bool { return k.Group == v1alpha1.GroupVersion.Group }

// Plural is the name of the kind's resource.
func (k Kind) Plural() string {
	plural, _, _ := strings.Cut(k.CRD, ".")
	return plural
}

// Best is the kind in its best version.
func (k Kind) Best() schema.GroupVersionKind { return k.WithVersion(k.Versions[0]) }

// ModuleConfig is the kind in which Deckhouse keeps a module's settings.
var ModuleConfig = Kind{
	GroupKind: schema.GroupKind{Group: "deckhouse.io", Kind: "ModuleConfig"},
	CRD:       "moduleconfigs.deckhouse.io", Versions: []string{"v1alpha1"},
}

// Scheme has the Go types that Latchkey reads and writes.
var Scheme = NewScheme()

// NewScheme returns a copy of Scheme, for a client that adds to it.
func NewScheme() *runtime.Scheme {
	scheme := runtime.NewScheme()
	utilruntime.Must(clientgoscheme.AddToScheme(scheme))
	utilruntime.Must(apiextensionsv1.AddToScheme(scheme))
	v1alpha1.AddToScheme(scheme)
	return scheme
}

// builtIn is for the connections that are given no kind.
var builtIn = sync.OnceValue(func() meta.RESTMapper { return newMapper(nil) })

// newMapper finds a kind's resource without discovery, which would cost requests on every start of an
// executable hook, and more for every remote cluster. It knows Kubernetes' own kinds, and these.
func newMapper(kinds []Kind) meta.RESTMapper {
	clusterScoped := sets.New(
		"Namespace", "Node", "ClusterRole", "ClusterRoleBinding", "CertificateSigningRequest", "TokenReview", "SelfSubjectReview",
		"CustomResourceDefinition", "ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding",
	)
	mapper := meta.NewDefaultRESTMapper(nil)
	scopes := map[bool]meta.RESTScope{true: meta.RESTScopeNamespace, false: meta.RESTScopeRoot}
	for kind := range Scheme.AllKnownTypes() {
		if kind.Group != v1alpha1.GroupVersion.Group {
			mapper.Add(kind, scopes[!clusterScoped.Has(kind.Kind)])
		}
	}
	for _, kind := range append([]Kind{ModuleConfig}, kinds...) {
		for _, version := range kind.Versions {
			resource := kind.WithVersion(version).GroupVersion().WithResource
			mapper.AddSpecific(kind.WithVersion(version), resource(kind.Plural()), resource(strings.ToLower(kind.Kind)), scopes[kind.Namespaced])
		}
	}
	return mapper
}
