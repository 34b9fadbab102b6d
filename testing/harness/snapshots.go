package harness

import (
	"slices"
	"strings"
	"sync"
	"testing"

	gohook "github.com/flant/addon-operator/pkg/module_manager/go_hook"
	"github.com/itchyny/gojq"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/latchkey-dev/latchkey/internal/hook"
)

func (c *Cluster) snapshot(h hook.Hook) gohook.Snapshots {
	snapshots := gohook.Snapshots{}
	for i, binding := range h.Config(Namespace).Kubernetes {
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
			projected, err := binding.FilterFunc(Project(c.t, h.Bindings[i].Spec(), &object))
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
			if value, _, _ := unstructured.NestedString(object.Object, strings.Split(field.Field, ".")...); value != field.Value {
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
