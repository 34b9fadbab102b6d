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

	"github.com/latchkey-dev/latchkey/internal/binding"
	"github.com/latchkey-dev/latchkey/internal/host/hookconfig"
	"github.com/latchkey-dev/latchkey/internal/kube/platform"
)

func (c *Cluster) snapshot(h binding.Hook, on platform.Platform) gohook.Snapshots {
	return c.filterAll(h, on, func(binding.Spec, *unstructured.Unstructured) {})
}

// Selected visits each object that a hook's bindings select.
func (h *Harness) Selected(by binding.Hook, each func(binding.Spec, *unstructured.Unstructured)) {
	h.filterAll(by, h.Platform, each)
}

func (c *Cluster) filterAll(h binding.Hook, on platform.Platform, each func(binding.Spec, *unstructured.Unstructured)) gohook.Snapshots {
	snapshots, specs := gohook.Snapshots{}, h.Watches(on)
	for i, config := range hookconfig.Of(h, on).Kubernetes {
		// Optional bindings come after the CRDs that decide their kinds.
		if kind, isOptional := h.Optional(snapshots)[config.Name]; isOptional {
			if config.ApiVersion, config.Kind = kind.ToAPIVersionAndKind(); kind.Empty() {
				continue
			}
		}
		list := &unstructured.UnstructuredList{}
		list.SetAPIVersion(config.ApiVersion)
		list.SetKind(config.Kind + "List")
		require.NoError(c.t, c.store.List(c.t.Context(), list))
		for _, object := range list.Items {
			if !c.selects(config, &object) {
				continue
			}
			each(specs[i], &object)
			checkReads(c.t, specs[i], &object)
			if result, _ := Filter(c.t, specs[i], &object); result != nil {
				// Twice, as when addon-operator folds two events into one run.
				snapshots[config.Name] = append(snapshots[config.Name], &gohook.Wrapped{Wrapped: result}, &gohook.Wrapped{Wrapped: result})
			}
		}
	}
	return snapshots
}

func (c *Cluster) selects(config gohook.KubernetesConfig, object *unstructured.Unstructured) bool {
	if names := config.NameSelector; names != nil && !slices.Contains(names.MatchNames, object.GetName()) {
		return false
	}
	if spaces := config.NamespaceSelector; spaces != nil && !slices.Contains(spaces.NameSelector.MatchNames, object.GetNamespace()) {
		return false
	}
	if config.FieldSelector != nil {
		for _, field := range config.FieldSelector.MatchExpressions {
			if fieldOf(object.Object, field.Field) != field.Value {
				return false
			}
		}
	}
	if config.LabelSelector == nil {
		return true
	}
	selector, err := metav1.LabelSelectorAsSelector(config.LabelSelector)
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
func Filter(t *testing.T, spec binding.Spec, object *unstructured.Unstructured) (result gohook.FilterResult, encoded string) {
	t.Helper()
	return filter(t, spec, Project(t, spec, object))
}

func filter(t *testing.T, spec binding.Spec, object *unstructured.Unstructured) (gohook.FilterResult, string) {
	t.Helper()
	result := spec.Filter(object)
	encoded, err := json.Marshal(result)
	require.NoError(t, err, "binding %s would stop addon-operator", spec.Name)
	return result, string(encoded)
}

// checkReads fails a test in which a filter makes something else of a whole object than of its projection.
func checkReads(t *testing.T, spec binding.Spec, object *unstructured.Unstructured) {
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
func Project(t *testing.T, spec binding.Spec, object *unstructured.Unstructured) *unstructured.Unstructured {
	t.Helper()
	projected, err := spec.Projection.Compile().Object(object.DeepCopy())
	require.NoError(t, err)
	return projected
}
