package hooks

import (
	"context"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/latchkey-dev/latchkey/internal/access"
	"github.com/latchkey-dev/latchkey/internal/admission"
	"github.com/latchkey-dev/latchkey/internal/hook"
	"github.com/latchkey-dev/latchkey/internal/invitation"
	"github.com/latchkey-dev/latchkey/internal/kube"
)

// Admission records since when each admission policy is in force.
var Admission = hook.Hook{Name: "admission", Bindings: admissionBindings(), Handle: establishPolicies}

var guarded = []admission.Guarded{access.Guarded, invitation.Guarded}

func admissionBindings() (watches []hook.Watch) {
	for _, kind := range guarded {
		watches = append(watches, enforcement(kind), policy(kind), policyBinding(kind))
	}
	return watches
}

func enforcement(kind admission.Guarded) hook.Binding[admission.Enforcement] {
	return hook.Binding[admission.Enforcement]{
		Name: strings.ToLower(kind.Kind) + "-enforcement", Kind: kube.ConfigMap, Namespace: hook.InModule, Named: kind.Name(),
		Reads: ".data", Filter: hook.Typed(admission.EnforcementOf),
	}
}

func policy(kind admission.Guarded) hook.Binding[types.UID] {
	return hook.Binding[types.UID]{
		Name: strings.ToLower(kind.Kind) + "-policy", Kind: admissionv1.SchemeGroupVersion.WithKind("ValidatingAdmissionPolicy"), Named: kind.Name(),
		Filter: func(object *unstructured.Unstructured) (types.UID, bool) { return object.GetUID(), true },
	}
}

func policyBinding(kind admission.Guarded) hook.Binding[string] {
	return hook.Binding[string]{
		Name: strings.ToLower(kind.Kind) + "-binding", Kind: admissionv1.SchemeGroupVersion.WithKind("ValidatingAdmissionPolicyBinding"), Named: kind.Name(),
		Filter: func(object *unstructured.Unstructured) (string, bool) { return admission.BindingVersion(object), true },
	}
}

func establishPolicies(ctx context.Context, in *hook.Input) error {
	var latest time.Time
	for _, kind := range guarded {
		current := admission.Policy{UID: policy(kind).One(in), Binding: policyBinding(kind).One(in)}
		if current.UID == "" || current.Binding == "" {
			return hook.ErrWaiting
		}
		known, err := kind.Establish(ctx, in.API, in.Namespace, current, enforcement(kind).One(in))
		if err != nil {
			return err
		}
		if known.Since.After(latest) {
			latest = known.Since
		}
	}
	now, err := in.Now(ctx)
	if err != nil {
		return err
	}
	// This hook's first success makes Latchkey ready, and whatever is created from then on must be admitted.
	time.Sleep(min(latest.Add(time.Second).Sub(now), 2*time.Second))
	in.Report(now, nil)
	return nil
}
