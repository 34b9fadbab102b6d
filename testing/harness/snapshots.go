package harness

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"

	gohook "github.com/flant/addon-operator/pkg/module_manager/go_hook"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hook "github.com/latchkey-dev/latchkey/internal/binding"
	"github.com/latchkey-dev/latchkey/internal/kube/platform"
)

func (c *Cluster) snapshot(h hook.Hook, on platform.Platform) gohook.Snapshots {
	return c.filterAll(h, on, func(hook.Spec, *unstructured.Unstructured) {})
}

// Selected visits each object that a hook's bindings select.
func (h *Harness) Selected(by hook.Hook, visit func(hook.Spec, *unstructured.Unstructured)) {
	h.filterAll(by, h.Platform, visit)
}

func (c *Cluster) filterAll(h hook.Hook, on platform.Platform, visit func(hook.Spec, *unstructured.Unstructured)) gohook.Snapshots {
	snapshots, specs := gohook.Snapshots{}, h.Watches(on)
	for i, binding := range h.Config(on).Kubernetes {
		// Optional bindings come after the CRDs that decide their kinds.
		if kind, isOptional := h.Optional(snapshots)[binding.Name]; isOptional {
			if binding.ApiVersion, binding.Kind = kind.ToAPIVersionAndKind(); kind.Empty() {
				continue
			}
		}
		list := &unstructured.UnstructuredList{}
		list.SetAPIVersion(binding.ApiVersion)
		list.SetKind(binding.Kind + "List")
		require.NoError(c.t, c.store.List(c.t.Context(), list))
		for _, object := range list.Items {
			if !c.selects(binding, &object) {
				continue
			}
			visit(specs[i], &object)
			checkReads(c.t, specs[i], &object)
			if result, _ := Filter(c.t, specs[i], &object); result != nil {
				// Twice, as when addon-operator folds two events into one run.
				snapshots[binding.Name] = append(snapshots[binding.Name], &gohook.Wrapped{Wrapped: result}, &gohook.Wrapped{Wrapped: result})
			}
		}
	}
	return snapshots
}

func (c *Cluster) selects(binding gohook.KubernetesConfig, object *unstructured.Unstructured) bool {
	if names := binding.NameSelector; names != nil && !slices.Contains(names.MatchNames, object.GetName()) {
		return false
	}
	if spaces := binding.NamespaceSelector; spaces != nil && !slices.Contains(spaces.NameSelector.MatchNames, object.GetNamespace()) {
		return false
	}
	if binding.FieldSelector != nil {
		for _, field := range binding.FieldSelector.MatchExpressions {
			if fieldOf(object.Object, field.Field) != field.Value {
				return false
			}
		}
	}
	if binding.LabelSelector == nil {
		return true
	}
	selector, err := metav1.LabelSelectorAsSelector(binding.LabelSelector)
	require.NoError(c.t, err)
	return selector.Matches(labels.Set(object.GetLabels()))
}

func fieldOf(object map[string]any, path string) string {
	value, _, _ := unstructured.NestedString(object, strings.Split(path, ".")...)
	return value
}

// list selects by any field, where the fake client needs an index for each.
func list(ctx context.Context, store client.WithWatch, into client.ObjectList, options ...client.ListOption) error {
	selection := new(client.ListOptions).ApplyOptions(options)
	byField := selection.FieldSelector
	selection.FieldSelector = nil
	if err := store.List(ctx, into, selection); err != nil || byField == nil {
		return err
	}
	items, err := meta.ExtractList(into)
	for _, wanted := range byField.Requirements() {
		items = slices.DeleteFunc(items, func(item runtime.Object) bool {
			object, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(item)
			return fieldOf(object, wanted.Field) != wanted.Value
		})
	}
	return errors.Join(err, meta.SetList(into, items))
}

// Filter does with an object what both hosts do: it projects it, filters that, and encodes the result.
func Filter(t *testing.T, spec hook.Spec, object *unstructured.Unstructured) (result gohook.FilterResult, encoded string) {
	t.Helper()
	return filter(t, spec, Project(t, spec, object))
}

func filter(t *testing.T, spec hook.Spec, object *unstructured.Unstructured) (gohook.FilterResult, string) {
	t.Helper()
	result, err := spec.Filter(object)
	require.NoError(t, err)
	encoded, err := json.Marshal(result)
	require.NoError(t, err, "binding %s would stop addon-operator", spec.Name)
	return result, string(encoded)
}

// checkReads fails a test in which a filter makes something else of a whole object than of its projection.
func checkReads(t *testing.T, spec hook.Spec, object *unstructured.Unstructured) {
	t.Helper()
	spec.Projection.Limit = 0
	_, ofProjection := Filter(t, spec, object)
	_, ofWhole := filter(t, spec, object)
	// What does not encode shows only its version, which the projection may lack.
	if !strings.Contains(ofWhole, "not encodable") {
		require.Equal(t, ofWhole, ofProjection, "binding %s reads more than its Reads says", spec.Name)
	}
}

// Project applies a binding's projection.
func Project(t *testing.T, spec hook.Spec, object *unstructured.Unstructured) *unstructured.Unstructured {
	t.Helper()
	projected, err := spec.Projection.Compile().Object(object.DeepCopy())
	require.NoError(t, err)
	return projected
}
