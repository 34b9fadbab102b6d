// Package admission tells the objects that an admission policy has checked from
// those that were made before it was in force. It imports the client, and no SDK.
package admission

import (
	"context"
	"encoding/json"
	"strconv"
	"strings"
	"sync"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/kube/naming"
	"github.com/latchkey-dev/latchkey/internal/kube/platform"
	"github.com/latchkey-dev/latchkey/internal/report/reason"
)

// Guarded is a kind on which Latchkey has a policy.
type Guarded struct {
	Kind string
	// BuiltIn is true for a kind of Kubernetes' own, whose objects are never admitted one by one.
	BuiltIn bool
	// If, when set, picks the platforms that have the policy.
	If func(platform.Platform) bool
	// Probe returns a valid object, for a dry run.
	Probe func(platform.Platform) (client.Object, error)
}

// Name is that of the kind's policy, of its binding, and of the ConfigMap that says since when they are in force.
func (g Guarded) Name() string { return strings.ToLower(g.Kind) + ".latchkey.dev" }

// Awaited is the problem of whatever has to wait for the policy.
func (g Guarded) Awaited() *reason.Problem {
	return reason.Pending.Because("waiting for ValidatingAdmissionPolicy %s to be in force", g.Name())
}

// Policy identifies a policy with its binding. It is zero unless both exist.
type Policy struct {
	UID types.UID
	// Binding changes whenever the binding is made again or edited, either of which can leave a gap.
	Binding string
}

// BindingVersion is the Binding of a Policy.
func BindingVersion(binding client.Object) string {
	return string(binding.GetUID()) + "/" + strconv.FormatInt(binding.GetGeneration(), 10)
}

// Enforcement says since when a policy is known to be in force.
type Enforcement struct {
	Policy
	Since time.Time
}

// EnforcementOf reads the ConfigMap that Establish writes.
func EnforcementOf(config *corev1.ConfigMap) (Enforcement, bool) {
	since, err := time.Parse(time.RFC3339, config.Data["since"])
	return Enforcement{Policy{types.UID(config.Data["policy"]), config.Data["binding"]}, since}, err == nil
}

// Read finds the kind's policy live.
func (g Guarded) Read(ctx context.Context, api client.Reader) (Policy, error) {
	policy, err := kube.Find[admissionv1.ValidatingAdmissionPolicy](ctx, api, "", g.Name())
	if policy == nil {
		return Policy{}, err
	}
	binding, err := kube.Find[admissionv1.ValidatingAdmissionPolicyBinding](ctx, api, "", g.Name())
	if binding == nil {
		return Policy{}, err
	}
	return Policy{policy.UID, BindingVersion(binding)}, nil
}

// Candidate is what the gate needs to know of an object.
type Candidate struct {
	CreatedAt time.Time
	// Admitted is the value of the admitted annotation.
	Admitted string
	// Spec is a digest of the spec.
	Spec string
}

// CandidateOf is what the gate needs to know of an object with this spec.
func CandidateOf[Spec any](object client.Object, spec Spec) Candidate {
	encoded, _ := json.Marshal(spec)
	return Candidate{
		CreatedAt: object.GetCreationTimestamp().UTC(),
		Admitted:  strings.TrimSpace(object.GetAnnotations()[v1alpha1.AnnotationAdmitted]),
		Spec:      naming.Digest(string(encoded)),
	}
}

// Gate admits one run's objects of one kind.
type Gate struct {
	guarded     Guarded
	enforcement Enforcement
	inForce     func() bool
}

// Gate reads the policy live, and only if there is something new to admit.
func (g Guarded) Gate(ctx context.Context, api client.Reader, enforcement Enforcement) Gate {
	return Gate{guarded: g, enforcement: enforcement, inForce: sync.OnceValue(func() bool {
		ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
		defer cancel()
		policy, _ := g.Read(ctx, api)
		return policy.UID != "" && policy == enforcement.Policy
	})}
}

// Admit returns the digest of the spec if it may be served. One that was
// admitted before stays so, whatever becomes of the policy.
func (g Gate) Admit(object Candidate, admittedBefore string) (string, *reason.Problem) {
	switch {
	case object.Spec == admittedBefore:
		return object.Spec, nil
	case !g.inForce():
		return "", g.guarded.Awaited()
	case object.CreatedAt.After(g.enforcement.Since), object.Admitted == string(g.enforcement.UID):
		return object.Spec, nil
	default:
		return "", reason.NotAdmitted.Because("this %s was made before its admission policy was in force, so nobody's rights were checked: "+
			"as someone who could create it, run kubectl latchkey admit, or read its spec and set the annotation %s=%s", g.guarded.Kind, v1alpha1.AnnotationAdmitted, g.enforcement.UID)
	}
}
