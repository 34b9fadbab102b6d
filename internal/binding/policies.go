package hook

import (
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/latchkey-dev/latchkey/internal/engine/admission"
	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/report/reason"
)

// Guard watches a kind's admission policy, and what is known of its enforcement.
type Guard admission.Guarded

// Bindings are what the Guard's methods read.
func (g Guard) Bindings() []Watch { return []Watch{g.Enforcement(), g.policy(), g.binding()} }

func (g Guard) name() string { return admission.Guarded(g).Name() }

// Enforcement watches the ConfigMap that says since when the policy is in force.
func (g Guard) Enforcement() Binding[admission.Enforcement] {
	return Binding[admission.Enforcement]{
		Name: strings.ToLower(g.Kind) + "-enforcement", Kind: kube.ConfigMap, Namespace: InModule, Named: g.name(), If: g.If,
		Reads: Reads{".data"}, Filter: Typed(admission.EnforcementOf),
	}
}

func (g Guard) policy() Binding[types.UID] {
	return Binding[types.UID]{
		Name: strings.ToLower(g.Kind) + "-policy", Kind: kube.Policy, Named: g.name(), If: g.If,
		Filter: func(object *unstructured.Unstructured) (types.UID, bool) { return object.GetUID(), true },
	}
}

func (g Guard) binding() Binding[string] {
	return Binding[string]{
		Name: strings.ToLower(g.Kind) + "-binding", Kind: kube.PolicyBinding, Named: g.name(), If: g.If,
		Filter: func(object *unstructured.Unstructured) (string, bool) { return admission.BindingVersion(object), true },
	}
}

// Policy returns the policy with its binding, and false unless both exist.
func (g Guard) Policy(in *Input) (admission.Policy, bool) {
	policy := admission.Policy{UID: g.policy().One(in), Binding: g.binding().One(in)}
	return policy, policy.UID != "" && policy.Binding != ""
}

// Hold is a problem until the policy is known to be in force on every API server.
func (g Guard) Hold(in *Input, now time.Time) *reason.Problem {
	known := g.Enforcement().One(in)
	if policy, exists := g.Policy(in); !exists || policy != known.Policy || now.Before(known.Since) {
		return admission.Guarded(g).Awaited()
	}
	return nil
}
