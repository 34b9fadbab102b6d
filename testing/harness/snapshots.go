package harness

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"

	gohook "github.com/flant/addon-operator/pkg/module_manager/go_hook"
	"github.com/itchyny/gojq"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/latchkey-dev/latchkey/internal/hook"
	"github.com/latchkey-dev/latchkey/internal/platform"
)

func (c *Cluster) snapshot(h hook.Hook, on platform.Platform) gohook.Snapshots {
	snapshots := gohook.Snapshots{}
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
			result, err := binding.FilterFunc(&object)
			require.NoError(c.t, err)
			projected, err := binding.FilterFunc(Project(c.t, h.Watches(on)[i], &object))
			require.NoError(c.t, err)
			require.Equal(c.t, result, projected, "binding %s reads more than its Reads says", binding.Name)
			if result != nil {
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

var projections sync.Map

// Project applies a binding's jq projection, as addon-operator does for an executable hook.
func Project(t *testing.T, spec hook.Spec, object *unstructured.Unstructured) *unstructured.Unstructured {
	t.Helper()
	code, compiled := projections.Load(spec.Reads)
	if !compiled {
		query, err := gojq.Parse(spec.Projection())
		require.NoError(t, err)
		code, err = gojq.Compile(query)
		require.NoError(t, err)
		projections.Store(spec.Reads, code)
	}
	result, _ := code.(*gojq.Code).Run(object.DeepCopy().Object).Next()
	encoded, err := gojq.Marshal(result)
	require.NoError(t, err)
	projected := &unstructured.Unstructured{}
	require.NoError(t, projected.UnmarshalJSON(encoded))
	return projected
}
