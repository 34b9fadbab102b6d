package binding

import (
	"encoding/json"
	"fmt"

	sdk "github.com/deckhouse/module-sdk/pkg"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/kube/platform"
)

// Binding watches one kind, and keeps a compact T for each object.
type Binding[T any] struct {
	Name string
	Kind schema.GroupVersionKind
	// Filter returns false to leave an object out. It has no error to return,
	// because one would stop the whole module. It may not read the clock,
	// because its result is kept until the object changes.
	Filter func(*unstructured.Unstructured) (T, bool)
	// Reads never covers secret data.
	Reads Reads
	// Limit is the most bytes of a text that the filter sees. Set it for whatever a tenant can write.
	Limit int

	// Namespace, Named, Labels and Fields narrow the watch. Deckhouse's informers
	// keep whole objects, so every binding sets all that it can.
	Namespace Scope
	Named     string
	Labels    *metav1.LabelSelector
	Fields    map[string]string
	// If, when set, picks the platforms that have this binding. On the others its snapshot is empty.
	If func(platform.Platform) bool
}

// Scope is a namespace's name, or empty for all.
type Scope string

// InModule stands for the module's namespace, which only the host knows.
const InModule Scope = "<module>"

// entry has the object's key, because addon-operator repeats a snapshot for
// each event that it folds into one run.
type entry[T any] struct {
	Key        string
	APIVersion string
	Value      T
	// resourceVersion stands in for a Value that does not encode.
	resourceVersion string
}

// MarshalJSON never fails. addon-operator encodes each result to see whether it has
// changed, and for one that cannot be, stops the module or drops the object's events.
func (e entry[T]) MarshalJSON() ([]byte, error) {
	type plain entry[T]
	if encoded, err := json.Marshal(plain(e)); err == nil {
		return encoded, nil
	}
	return json.Marshal(entry[string]{Key: e.Key, APIVersion: e.APIVersion, Value: "not encodable at version " + e.resourceVersion})
}

// UnmarshalTo implements sdk.Snapshot.
func (e entry[T]) UnmarshalTo(into any) error {
	same, fits := into.(*entry[T])
	if !fits {
		return fmt.Errorf("%T is no %T", e, into)
	}
	*same = e
	return nil
}

func (e entry[T]) String() string { return e.Key }

// Spec implements Watch.
func (b Binding[T]) Spec() Spec {
	return Spec{
		Name: b.Name, Kind: b.Kind, Projection: Projection{b.Reads, b.Limit},
		Namespace: b.Namespace, Named: b.Named, Labels: b.Labels, Fields: b.Fields, If: b.If,
		Filter: func(object *unstructured.Unstructured) sdk.Snapshot {
			value, keep := b.Filter(object)
			if !keep {
				return nil
			}
			return entry[T]{record.PlaceOf(object).String(), object.GetAPIVersion(), value, object.GetResourceVersion()}
		},
	}
}

// All returns the binding's snapshot.
func (b Binding[T]) All(in *Input) []T { return b.decode(in.Snapshots) }

func (b Binding[T]) decode(all sdk.Snapshots) []T {
	snapshots := all.Get(b.Name)
	values, seen := make([]T, 0, len(snapshots)), make(map[string]bool, len(snapshots))
	for _, snapshot := range snapshots {
		var e entry[T]
		if err := snapshot.UnmarshalTo(&e); err != nil {
			panic(fmt.Sprintf("binding %s shares its name with one of another type: %v", b.Name, err))
		}
		if !seen[e.Key] {
			seen[e.Key] = true
			values = append(values, e.Value)
		}
	}
	return values
}

// One returns the only object of a named binding, or the zero T.
func (b Binding[T]) One(in *Input) (value T) {
	if all := b.All(in); len(all) > 0 {
		return all[0]
	}
	return value
}

// Typed adapts a filter of a built-in kind, whose objects always convert.
func Typed[O, T any](filter func(*O) (T, bool)) func(*unstructured.Unstructured) (T, bool) {
	return func(object *unstructured.Unstructured) (none T, keep bool) {
		var typed O
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &typed); err != nil {
			return none, false
		}
		return filter(&typed)
	}
}

// Name is a filter that keeps only the object's name.
func Name(object *unstructured.Unstructured) (string, bool) { return object.GetName(), true }

// Labelled selects objects with this label. An empty value matches any.
func Labelled(key, value string) *metav1.LabelSelector {
	if value == "" {
		return &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: key, Operator: metav1.LabelSelectorOpExists}}}
	}
	return &metav1.LabelSelector{MatchLabels: map[string]string{key: value}}
}
