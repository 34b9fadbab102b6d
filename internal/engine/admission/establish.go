package admission

import (
	"context"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/kube/platform"
)

const (
	// annotationProbe makes the policy deny an object, whoever asks.
	annotationProbe = "latchkey.dev/probe"
	// margin is for the other API servers, which take up a new policy within a second.
	margin = time.Second
)

// Establish waits until a policy denies a dry run, and records from when on
// objects are known to have passed it. It does nothing if that is known.
func (g Guarded) Establish(ctx context.Context, api kube.API, on platform.Platform, policy Policy, known Enforcement) (Enforcement, error) {
	if known.Policy == policy {
		return known, nil
	}
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	// The snapshot may lack the last run's write, and the time must not move on.
	if known, err := g.enforcement(ctx, api, on); err != nil || known.Policy == policy {
		return known, err
	}

	probe, err := g.Probe(on)
	if err != nil {
		return Enforcement{}, err
	}
	probe.SetGenerateName("probe-")
	probe.SetAnnotations(map[string]string{annotationProbe: "true"})
	var answer error
	err = wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, 5*time.Second, true, func(ctx context.Context) (bool, error) {
		answer = api.Create(ctx, probe.DeepCopyObject().(client.Object), client.DryRunAll)
		return answer != nil && strings.Contains(answer.Error(), annotationProbe), nil
	})
	if err != nil {
		return Enforcement{}, fmt.Errorf("ValidatingAdmissionPolicy %s does not deny a dry run that it should (the answer was: %v)", g.Name(), answer) //nolint:errorlint // The answer may be nil.
	}
	now, err := api.Now(ctx)
	if err != nil {
		return Enforcement{}, err
	}
	if err := g.dropEarlyAdmissions(ctx, api, policy); err != nil {
		return Enforcement{}, err
	}

	enforcement := Enforcement{Policy: policy, Since: now.Add(margin)}
	config := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: on.Namespace, Name: g.Name()}}
	_, err = controllerutil.CreateOrUpdate(ctx, api, config, func() error {
		if config.UID != "" && !(record.Ownership{AnyMark: true}).Covers(config) {
			return fmt.Errorf("ConfigMap %s/%s is not Latchkey's: delete it", on.Namespace, config.Name)
		}
		metav1.SetMetaDataLabel(&config.ObjectMeta, v1alpha1.LabelManagedBy, v1alpha1.ManagedBy)
		config.Data = map[string]string{"policy": string(policy.UID), "binding": policy.Binding, "since": enforcement.Since.Format(time.RFC3339)}
		return nil
	})
	return enforcement, err
}

// Established reads live whether the kind's policy is known to be in force.
func (g Guarded) Established(ctx context.Context, api client.Reader, on platform.Platform) (bool, error) {
	policy, err := g.Read(ctx, api)
	if err != nil || policy.UID == "" {
		return false, err
	}
	known, err := g.enforcement(ctx, api, on)
	return known.Policy == policy, err
}

// enforcement is zero if none is recorded.
func (g Guarded) enforcement(ctx context.Context, api client.Reader, on platform.Platform) (Enforcement, error) {
	stored, err := kube.Find[corev1.ConfigMap](ctx, api, on.Namespace, g.Name())
	if stored != nil {
		if known, readable := EnforcementOf(stored); readable {
			return known, nil
		}
	}
	return Enforcement{}, err
}

// dropEarlyAdmissions removes the annotations that were set while the policy
// had its UID but was not in force, when anyone could have.
func (g Guarded) dropEarlyAdmissions(ctx context.Context, api kube.API, policy Policy) error {
	if g.BuiltIn {
		return nil
	}
	drop := client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"annotations":{"`+v1alpha1.AnnotationAdmitted+`":null}}}`))
	return api.Each(ctx, v1alpha1.GroupVersion.WithKind(g.Kind), func(object *unstructured.Unstructured) error {
		if strings.TrimSpace(object.GetAnnotations()[v1alpha1.AnnotationAdmitted]) != string(policy.UID) {
			return nil
		}
		return client.IgnoreNotFound(api.Patch(ctx, object, drop))
	})
}
