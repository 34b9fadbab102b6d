// Package namespaced serves each Access: the outputs and the logins of the package access,
// for a tenant's own ServiceAccount. It reaches nothing outside the tenant's namespace.
package namespaced

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/capability"
	"github.com/latchkey-dev/latchkey/internal/capability/access"
	"github.com/latchkey-dev/latchkey/internal/capability/access/login"
	"github.com/latchkey-dev/latchkey/internal/engine/account"
	"github.com/latchkey-dev/latchkey/internal/engine/admission"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/issuer/satoken"
	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/kube/platform"
)

// Name is the capability's.
const Name v1alpha1.Capability = "namespaced-access"

// Kind is Access.
var Kind = kube.Kind{
	GroupKind: schema.GroupKind{Group: v1alpha1.GroupVersion.Group, Kind: "Access"},
	CRD:       "accesses.latchkey.dev", Versions: []string{v1alpha1.GroupVersion.Version}, Namespaced: true,
}

var guarded = admission.Guarded{Kind: Kind.Kind, Probe: func(on platform.Platform) (client.Object, error) {
	spec := v1alpha1.AccessSpec{ServiceAccountName: "probe", Outputs: []v1alpha1.LocalOutput{{Name: "probe"}}}
	return &v1alpha1.Access{ObjectMeta: metav1.ObjectMeta{Namespace: on.Namespace}, Spec: spec}, nil
}}

// Capability is access by a tenant's own account.
var Capability = capability.Descriptor{
	Name: Name, Kind: Kind, Hook: hook,
	Tokens: &capability.Tokens{
		Sources:   accesses,
		Outputs:   func(whole *unstructured.Unstructured) []record.Place { return access.Places(objectOf(whole).Spec) },
		Logins:    func(whole *unstructured.Unstructured) []string { return login.Describe(objectOf(whole).Spec.Logins) },
		Records:   record.BesideSecret,
		Lifetimes: access.Lifetimes,
		Guard:     &guarded,
		Accounts:  names,
		Try:       capability.TryLogin,
		Describe:  describe,
		Plugin:    capability.Plugin{Ended: access.Ended, EndsAt: access.EndsAt, ForecastLogins: login.Forecast},
	},
}

// names has only what logins need. The namespace that it is asked about matters only for their entry.
func names(seen account.Labelled, moduleNamespace string) []account.Object {
	source := record.Source{Kind: Kind.Kind, Namespace: seen.Source.Namespace, Name: seen.Source.Name}
	if source.Namespace == "" {
		return nil
	}
	return login.Names(seen, source, source.Namespace, moduleNamespace)
}

func describe(whole *unstructured.Unstructured, _ satoken.Claims, _ platform.Platform) capability.Description {
	user := objectOf(whole).Account
	return capability.Description{Identity: account.User(user), Rights: []string{fmt.Sprintf("all that RBAC gives ServiceAccount %s", user)}}
}
