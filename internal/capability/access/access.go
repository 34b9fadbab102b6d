// Package access serves each ClusterAccess to this cluster. It also has what one means
// for any cluster: its bindings, its outputs and its status. The packages remote and namespaced build on that.
package access

import (
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/capability"
	"github.com/latchkey-dev/latchkey/internal/capability/access/login"
	"github.com/latchkey-dev/latchkey/internal/engine/admission"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/issuer/satoken"
	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/kube/platform"
	"github.com/latchkey-dev/latchkey/internal/settings"
)

// Name is the capability's.
const Name v1alpha1.Capability = "access"

// Kind is ClusterAccess.
var Kind = kube.Kind{
	GroupKind: schema.GroupKind{Group: v1alpha1.GroupVersion.Group, Kind: "ClusterAccess"},
	CRD:       "clusteraccesses.latchkey.dev", Versions: []string{v1alpha1.GroupVersion.Version},
}

// Guarded is ClusterAccess as a kind with an admission policy.
var Guarded = admission.Guarded{Kind: Kind.Kind, Probe: func(platform.Platform) (client.Object, error) {
	return &v1alpha1.ClusterAccess{Spec: v1alpha1.ClusterAccessSpec{
		Grants:  []v1alpha1.Grant{{ClusterRole: "probe"}},
		Outputs: []v1alpha1.Output{{Namespace: "probe", LocalOutput: v1alpha1.LocalOutput{Name: "probe"}}},
	}}, nil
}}

// Capability is access to this cluster.
var Capability = capability.Descriptor{
	Name: Name, Kind: Kind, Hook: hook,
	Tokens: &capability.Tokens{
		Sources:   Local,
		Asks:      func(object *unstructured.Unstructured) bool { return ObjectOf(object).Spec.Target == nil },
		Outputs:   Outputs,
		Logins:    func(object *unstructured.Unstructured) []string { return login.Describe(ObjectOf(object).Spec.Logins) },
		Records:   record.InModule,
		Lifetimes: Lifetimes,
		Guard:     &Guarded,
		Accounts:  names,
		Try:       capability.TryLogin,
		Describe:  Describe,
		Plugin:    capability.Plugin{Ended: Ended, EndsAt: EndsAt, ForecastLogins: login.Forecast},
	},
}

// Outputs are the Secrets that a ClusterAccess asks for.
func Outputs(object *unstructured.Unstructured) []record.Place { return Places(ObjectOf(object).Spec) }

// Lifetimes is the policy for outputs.
func Lifetimes(s settings.Settings) settings.Policy {
	return s.Policy("clusterAccess", s.ClusterAccess, settings.MinBoundTTL, 0.5)
}

// Describe gives the account, and a right for each grant.
func Describe(object *unstructured.Unstructured, _ satoken.Claims, _ platform.Platform) capability.Description {
	access := ObjectOf(object)
	description := capability.Description{Identity: access.Status.Account}
	for _, grant := range access.Spec.Grants {
		right := Role(grant).String() + " in the whole cluster"
		if grant.Namespace != "" {
			right = fmt.Sprintf("%s in namespace %s", Role(grant), grant.Namespace)
		}
		description.Rights = append(description.Rights, right)
	}
	return description
}

// EndsAt is the spec.expiresAt of either kind of access, or zero.
func EndsAt(object *unstructured.Unstructured) time.Time {
	if end := ObjectOf(object).Spec.ExpiresAt; end != nil {
		return end.UTC()
	}
	return time.Time{}
}

// Ended is an error once that has passed.
func Ended(object *unstructured.Unstructured, now time.Time) error {
	if end := EndsAt(object); !end.IsZero() && !now.Before(end) {
		return fmt.Errorf("it ended at %s, and gets no token: to extend it, move spec.expiresAt", end.Format(time.RFC3339))
	}
	return nil
}
