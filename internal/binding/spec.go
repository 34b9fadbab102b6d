package binding

import (
	sdk "github.com/deckhouse/module-sdk/pkg"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/kube/platform"
)

// Watch is a Binding of any type.
type Watch interface{ Spec() Spec }

// Spec is a Binding as hosts see it.
type Spec struct {
	Name       string
	Kind       schema.GroupVersionKind
	Filter     func(*unstructured.Unstructured) sdk.Snapshot
	Projection Projection
	Namespace  Scope
	Named      string
	Labels     *metav1.LabelSelector
	Fields     map[string]string
	If         func(platform.Platform) bool
	// Quiet bindings do not wake the hook.
	Quiet bool
	// Optional is set in place of Kind if the kind's CRD may be absent.
	Optional *kube.Kind
}

// Spec implements Watch.
func (s Spec) Spec() Spec { return s }

// Kinds are all that the binding may come to watch.
func (s Spec) Kinds() (kinds []schema.GroupVersionKind) {
	if s.Optional == nil {
		return []schema.GroupVersionKind{s.Kind}
	}
	for _, version := range s.Optional.Versions {
		kinds = append(kinds, s.Optional.WithVersion(version))
	}
	return kinds
}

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

// In is the namespace's name on a host.
func (s Scope) In(moduleNamespace string) string {
	if s == InModule {
		return moduleNamespace
	}
	return string(s)
}

// Selector is the binding's Labels.
func (s Spec) Selector() labels.Selector {
	if s.Labels == nil {
		return labels.Everything()
	}
	selector, err := metav1.LabelSelectorAsSelector(s.Labels)
	if err != nil {
		panic(err)
	}
	return selector
}

// Snapshots are those that a host or a run has made itself, by the binding's name.
type Snapshots map[string][]sdk.Snapshot

// Get implements sdk.Snapshots.
func (s Snapshots) Get(name string) []sdk.Snapshot { return s[name] }

// Add filters a projected object into the binding's snapshot.
func (s Spec) Add(snapshots Snapshots, object *unstructured.Unstructured) {
	if result := s.Filter(object); result != nil {
		snapshots[s.Name] = append(snapshots[s.Name], result)
	}
}
