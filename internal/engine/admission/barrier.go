package admission

import (
	"context"
	"fmt"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/kube"
)

// BarrierName is that of a policy and its binding, which refuse every new object of Latchkey's guarded
// kinds until their own policies are in force. A tool that applies one early then tries again.
const BarrierName = "startup.latchkey.dev"

// barrierProbe is a CRD that is only ever created as a dry run. The barrier
// refuses it too, which can be seen before any kind of Latchkey's is served.
const barrierProbe = "probes.latchkey.dev"

// RaiseBarrier returns once the barrier is in force on every API server.
func RaiseBarrier(ctx context.Context, api client.Writer, kinds []string, labels map[string]string) error {
	for _, object := range barrier(kinds, labels) {
		if err := client.IgnoreAlreadyExists(api.Create(ctx, object)); err != nil {
			return fmt.Errorf("create ValidatingAdmissionPolicy %s: %w", BarrierName, err)
		}
	}
	if err := awaitBarrier(ctx, api, true); err != nil {
		return err
	}
	time.Sleep(margin)
	return nil
}

// LiftBarrier returns once this API server no longer enforces the barrier.
func LiftBarrier(ctx context.Context, api client.Writer) error {
	for _, object := range barrier(nil, nil) {
		if err := client.IgnoreNotFound(api.Delete(ctx, object)); err != nil {
			return fmt.Errorf("delete ValidatingAdmissionPolicy %s: %w", BarrierName, err)
		}
	}
	return awaitBarrier(ctx, api, false)
}

func barrier(kinds []string, labels map[string]string) []client.Object {
	meta := metav1.ObjectMeta{Name: BarrierName, Labels: labels}
	creating := func(group, resource string, names ...string) admissionv1.NamedRuleWithOperations {
		return admissionv1.NamedRuleWithOperations{ResourceNames: names, RuleWithOperations: admissionv1.RuleWithOperations{
			Operations: []admissionv1.OperationType{admissionv1.Create},
			Rule:       admissionv1.Rule{APIGroups: []string{group}, APIVersions: []string{"*"}, Resources: []string{resource}},
		}}
	}
	return []client.Object{
		&admissionv1.ValidatingAdmissionPolicyBinding{ObjectMeta: meta, Spec: admissionv1.ValidatingAdmissionPolicyBindingSpec{
			PolicyName: BarrierName, ValidationActions: []admissionv1.ValidationAction{admissionv1.Deny},
		}},
		&admissionv1.ValidatingAdmissionPolicy{ObjectMeta: meta, Spec: admissionv1.ValidatingAdmissionPolicySpec{
			MatchConstraints: &admissionv1.MatchResources{ResourceRules: []admissionv1.NamedRuleWithOperations{
				creating(v1alpha1.GroupVersion.Group, "*"), creating(kube.CRD.Group, "customresourcedefinitions", barrierProbe),
			}},
			// Dry runs pass, since they are how Establish sees the kinds' own policies.
			Validations: []admissionv1.Validation{{
				Expression: "request.kind.group == 'latchkey.dev' && (request.dryRun || !(request.kind.kind in ['" + strings.Join(kinds, "', '") + "']))",
				Reason:     new(metav1.StatusReasonForbidden),
				Message:    "Latchkey is starting, and cannot check your rights yet: try again in a few seconds",
			}},
		}},
	}
}

func awaitBarrier(ctx context.Context, api client.Writer, inForce bool) error {
	probe := &apiextensionsv1.CustomResourceDefinition{ObjectMeta: metav1.ObjectMeta{Name: barrierProbe}, Spec: apiextensionsv1.CustomResourceDefinitionSpec{
		Group: v1alpha1.GroupVersion.Group, Scope: apiextensionsv1.ClusterScoped,
		Names: apiextensionsv1.CustomResourceDefinitionNames{Kind: "Probe", Plural: "probes"},
		Versions: []apiextensionsv1.CustomResourceDefinitionVersion{{
			Name: "v1", Storage: true, Schema: &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: &apiextensionsv1.JSONSchemaProps{Type: "object"}},
		}},
	}}
	var answer error
	err := wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, 20*time.Second, true, func(ctx context.Context) (bool, error) {
		answer = api.Create(ctx, probe.DeepCopy(), client.DryRunAll)
		denied := answer != nil && strings.Contains(answer.Error(), BarrierName)
		return denied == inForce, nil
	})
	if err != nil {
		return fmt.Errorf("the API server has not taken up a change to ValidatingAdmissionPolicy %s (its answer was: %v)", BarrierName, answer) //nolint:errorlint // The answer may be nil.
	}
	return nil
}
