package hook

import (
	"maps"
	"slices"

	gohook "github.com/flant/addon-operator/pkg/module_manager/go_hook"
	"github.com/flant/shell-operator/pkg/kube_events_manager/types"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/platform"
)

// Watch is a Binding of any type.
type Watch interface{ Spec() Spec }

// Spec is a Binding as hosts see it.
type Spec struct {
	Name      string
	Kind      schema.GroupVersionKind
	Filter    gohook.FilterFunc
	Reads     string
	Namespace Scope
	Named     string
	Labels    *metav1.LabelSelector
	Fields    map[string]string
	If        func(platform.Platform) bool
	// Quiet bindings do not wake the hook.
	Quiet bool
	// Optional is set in place of Kind if the kind's CRD may be absent.
	Optional *kube.Foreign
}

// Spec implements Watch.
func (s Spec) Spec() Spec { return s }

// Quietly returns bindings that keep their snapshots, but do not wake the hook.
func Quietly(bindings ...Watch) []Watch {
	quieted := make([]Watch, len(bindings))
	for i, binding := range bindings {
		spec := binding.Spec()
		spec.Quiet = true
		quieted[i] = spec
	}
	return quieted
}

func (s Scope) in(moduleNamespace string) string {
	if s == InModule {
		return moduleNamespace
	}
	return string(s)
}

func (s Spec) selector() labels.Selector {
	if s.Labels == nil {
		return labels.Everything()
	}
	selector, err := metav1.LabelSelectorAsSelector(s.Labels)
	if err != nil {
		panic(err)
	}
	return selector
}

// Add filters an object into the binding's snapshot.
func (s Spec) Add(snapshots gohook.Snapshots, object *unstructured.Unstructured) {
	if result, _ := s.Filter(object); result != nil {
		snapshots[s.Name] = append(snapshots[s.Name], &gohook.Wrapped{Wrapped: result})
	}
}

// Config is the binding as addon-operator takes it.
func (s Spec) Config(moduleNamespace string) gohook.KubernetesConfig {
	config := gohook.KubernetesConfig{
		Name: s.Name, ApiVersion: s.Kind.GroupVersion().String(), Kind: s.Kind.Kind,
		LabelSelector: s.Labels, FilterFunc: s.Filter, ExecuteHookOnEvents: new(!s.Quiet),
	}
	if s.Namespace != "" {
		config.NamespaceSelector = &types.NamespaceSelector{NameSelector: &types.NameSelector{MatchNames: []string{s.Namespace.in(moduleNamespace)}}}
	}
	if s.Named != "" {
		config.NameSelector = &types.NameSelector{MatchNames: []string{s.Named}}
	}
	if len(s.Fields) > 0 {
		config.FieldSelector = &types.FieldSelector{}
		for _, field := range slices.Sorted(maps.Keys(s.Fields)) {
			config.FieldSelector.MatchExpressions = append(config.FieldSelector.MatchExpressions,
				types.FieldSelectorRequirement{Field: field, Operator: "Equals", Value: s.Fields[field]})
		}
	}
	return config
}
