// Package flux takes the steps with which Flux's kustomize-controller applies
// an object, for tests. It imports nothing of Latchkey's.
package flux

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"
)

const manager = "kustomize-controller"

// undone has, for each operation, how the names start of the managers whose edits Flux undoes.
var undone = map[metav1.ManagedFieldsOperationType][]string{
	metav1.ManagedFieldsOperationApply:  {"kubectl"},
	metav1.ManagedFieldsOperationUpdate: {"kubectl", "before-first-apply", manager},
}

// Sync applies one object, given as YAML. Flux first makes itself the owner of
// all that kubectl wrote, so the apply removes whatever of that the manifest lacks.
func Sync(ctx context.Context, api client.Client, manifest string) error {
	object := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(manifest), object); err != nil {
		return err
	}
	object.SetLabels(labels.Merge(object.GetLabels(), labels.Set{
		"kustomize.toolkit.fluxcd.io/name": "apps", "kustomize.toolkit.fluxcd.io/namespace": "flux-system",
	}))
	if err := takeOver(ctx, api, object); client.IgnoreNotFound(err) != nil {
		return err
	}
	return api.Patch(ctx, object, client.Apply, client.ForceOwnership, client.FieldOwner(manager))
}

func takeOver(ctx context.Context, api client.Client, wanted *unstructured.Unstructured) error {
	live := &metav1.PartialObjectMetadata{}
	live.SetGroupVersionKind(wanted.GroupVersionKind())
	if err := api.Get(ctx, client.ObjectKeyFromObject(wanted), live); err != nil {
		return err
	}
	// As in Flux, the patch has no precondition.
	patch := client.MergeFrom(live.DeepCopy())
	delete(live.Annotations, corev1.LastAppliedConfigAnnotation)

	var others []metav1.ManagedFieldsEntry
	owned := fieldSet{}
	for _, entry := range live.ManagedFields {
		if !becomesOwn(entry) {
			others = append(others, entry)
			continue
		}
		var fields fieldSet
		if err := json.Unmarshal(entry.FieldsV1.Raw, &fields); err != nil {
			return err
		}
		owned.add(fields)
	}
	encoded, err := json.Marshal(owned)
	if err != nil {
		return err
	}
	live.ManagedFields = slices.Concat(others, []metav1.ManagedFieldsEntry{{
		Manager: manager, Operation: metav1.ManagedFieldsOperationApply, APIVersion: wanted.GetAPIVersion(),
		FieldsType: "FieldsV1", FieldsV1: &metav1.FieldsV1{Raw: encoded},
	}})
	return api.Patch(ctx, live, patch, client.FieldOwner(manager))
}

func becomesOwn(entry metav1.ManagedFieldsEntry) bool {
	named := func(start string) bool { return strings.HasPrefix(entry.Manager, start) }
	return entry.Subresource == "" && (entry.Manager == manager || slices.ContainsFunc(undone[entry.Operation], named))
}

// fieldSet is the tree in a managedFields entry. A field is in the set if it has no children, or the child ".".
type fieldSet map[string]fieldSet

func (s fieldSet) add(other fieldSet) {
	for name, children := range other {
		known, found := s[name]
		if !found {
			s[name] = children
			continue
		}
		if (len(known) == 0) != (len(children) == 0) {
			known["."] = fieldSet{}
		}
		known.add(children)
	}
}
