// Package access serves each ClusterAccess to this cluster. It also has what one means
// for any cluster: its bindings, its outputs and its status. The package remote builds on that.
package access

import (
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/capability"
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
	CRD:       "clusteraccesses.latchkey.dev", Versions: []string{v1alpha1.GroupVersion.Version}, Short: "access",
}

// Guarded is ClusterAccess as a kind with an admission policy.
var Guarded = admission.Guarded{Kind: Kind.Kind, Probe: func(platform.Platform) (client.Object, error) {
	return &v1alpha1.ClusterAccess{Spec: v1alpha1.ClusterAccessSpec{
		Grants:  []v1alpha1.Grant{{ClusterRole: "probe"}},
		Outputs: []v1alpha1.Output{{Namespace: "probe", Name: "probe"}},
	}}, nil
}}

// Capability is access to this cluster.
var Capability = capability.Descriptor{
	Name: Name, Kind: Kind, Hook: hook,
	Tokens: &capability.Tokens{
		Sources:   Local,
		Asks:      func(object *unstructured.Unstructured) bool { return ObjectOf(object).Spec.Target == nil },
		Outputs:   Outputs,
		Records:   record.InModule,
		Lifetimes: Lifetimes,
		Guard:     &Guarded,
		Accounts:  names,
		Try:       capability.TryLogin,
		Describe:  Describe,
		Plugin:    capability.Plugin{Ended: Ended},
	},
}

// Outputs are the Secrets that a ClusterAccess asks for.
func Outputs(object *unstructured.Unstructured) (places []record.Place) {
	for _, output := range ObjectOf(object).Spec.Outputs {
		places = append(places, Place(output))
	}
	return places
}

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

// Ended is an error once spec.expiresAt has passed.
func Ended(object *unstructured.Unstructured, now time.Time) error {
	if end := ObjectOf(object).Spec.ExpiresAt; end != nil && !now.Before(end.Time) {
		return fmt.Errorf("it ended at %s, and gets no token: to extend it, move spec.expiresAt", end.UTC().Format(time.RFC3339))
	}
	return nil
}
