package watch

import (
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/latchkey-dev/latchkey/internal/binding"
	"github.com/latchkey-dev/latchkey/internal/engine/admission"
	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/report/reason"
)

// Guard watches a kind's admission policy, and what is known of its enforcement.
type Guard admission.Guarded

// Bindings are what the Guard's methods read.
func (g Guard) Bindings() []binding.Watch {
	return []binding.Watch{g.Enforcement(), g.policy(), g.policyBinding()}
}

func (g Guard) name() string { return admission.Guarded(g).Name() }

// Enforcement watches the ConfigMap that says since when the policy is in force.
func (g Guard) Enforcement() binding.Binding[admission.Enforcement] {
	return binding.Binding[admission.Enforcement]{
		Name: strings.ToLower(g.Kind) + "-enforcement", Kind: kube.ConfigMap, Namespace: binding.InModule, Named: g.name(), If: g.If,
		Reads: binding.Reads{".data"}, Filter: binding.Typed(admission.EnforcementOf),
	}
}

func (g Guard) policy() binding.Binding[types.UID] {
	return binding.Binding[types.UID]{
		Name: strings.ToLower(g.Kind) + "-policy", Kind: kube.Policy, Named: g.name(), If: g.If,
		Filter: func(object *unstructured.Unstructured) (types.UID, bool) { return object.GetUID(), true },
	}
}

func (g Guard) policyBinding() binding.Binding[string] {
	return binding.Binding[string]{
		Name: strings.ToLower(g.Kind) + "-binding", Kind: kube.PolicyBinding, Named: g.name(), If: g.If,
		Filter: func(object *unstructured.Unstructured) (string, bool) { return admission.BindingVersion(object), true },
	}
}

// Policy returns the policy with its binding, and false unless both exist.
func (g Guard) Policy(in *binding.Input) (admission.Policy, bool) {
	policy := admission.Policy{UID: g.policy().One(in), Binding: g.policyBinding().One(in)}
	return policy, policy.UID != "" && policy.Binding != ""
}

// Hold is a problem until the policy is known to be in force on every API server.
func (g Guard) Hold(in *binding.Input, now time.Time) *reason.Problem {
	known := g.Enforcement().One(in)
	if policy, exists := g.Policy(in); !exists || policy != known.Policy || now.Before(known.Since) {
		return admission.Guarded(g).Awaited()
	}
	return nil
}
