package binding

import (
	"context"
	"errors"
	"maps"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/latchkey-dev/latchkey/internal/kube"
)

// Finder is a binding whose objects can also be read one at a time, whatever it keeps of them.
type Finder interface {
	Bindings() []Watch
	// Find reads an object live, and projects it. It returns nil for one that the snapshot would not hold.
	Find(ctx context.Context, in *Input, namespace, name string) (*unstructured.Unstructured, error)
}

// Bindings implements Finder.
func (b Binding[T]) Bindings() []Watch { return []Watch{b} }

// Find implements Finder.
func (b Binding[T]) Find(ctx context.Context, in *Input, namespace, name string) (*unstructured.Unstructured, error) {
	return b.kept(b.read(ctx, in.API, namespace, name))
}

// Live reads one object of the binding's kind from the API server, and returns what the filter does.
func (b Binding[T]) Live(ctx context.Context, api client.Reader, namespace, name string) (value T, found bool, err error) {
	return b.filtered(b.read(ctx, api, namespace, name))
}

// read returns the projection of an object, or nil if the binding selects none of that name.
func (b Binding[T]) read(ctx context.Context, api client.Reader, namespace, name string) (*unstructured.Unstructured, error) {
	whole := &unstructured.Unstructured{}
	whole.SetGroupVersionKind(b.Kind)
	if err := api.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, whole); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	if !b.Spec().Selector().Matches(labels.Set(whole.GetLabels())) {
		return nil, nil
	}
	return b.Spec().Projection.Compile().Object(whole)
}

func (b Binding[T]) filtered(object *unstructured.Unstructured, err error) (value T, found bool, _ error) {
	if err == nil && object != nil {
		value, found = b.Filter(object)
	}
	return value, found, err
}

func (b Binding[T]) kept(object *unstructured.Unstructured, err error) (*unstructured.Unstructured, error) {
	if _, found, err := b.filtered(object, err); !found {
		return nil, err
	}
	return object, nil
}

// list makes from the API server what a binding's snapshot would hold.
func (s Spec) list(ctx context.Context, env Env) (Snapshots, error) {
	fields := client.MatchingFields{}
	maps.Copy(fields, s.Fields)
	if s.Named != "" {
		fields["metadata.name"] = s.Named
	}
	options := []client.ListOption{client.InNamespace(s.Namespace.In(env.Namespace)), client.MatchingLabelsSelector{Selector: s.Selector()}}
	if len(fields) > 0 {
		options = append(options, fields)
	}
	if s.Projection.MetadataOnly() {
		options = append(options, kube.MetadataOnly{})
	}
	snapshots, project := Snapshots{}, s.Projection.Compile()
	err := env.API.Each(ctx, s.Kind, func(whole *unstructured.Unstructured) error {
		object, err := project.Object(whole)
		if err == nil {
			s.Add(snapshots, object)
		}
		return err
	}, options...)
	return snapshots, err
}

// List returns what the binding's snapshot would hold, from the API server.
func (b Binding[T]) List(ctx context.Context, in *Input) ([]T, error) {
	listed, err := b.Spec().list(ctx, in.Env)
	return b.decode(listed), err
}

// RunLive runs another hook within this run, on snapshots that it lists itself.
func (in *Input) RunLive(ctx context.Context, other Hook) error {
	nested := *in
	nested.hook, nested.watches = other.Name, other.Watches(in.Platform)
	listed, err := nested.list(ctx, func(Spec) bool { return true })
	if err != nil {
		return err
	}
	return other.Handle(ctx, listed)
}

// ErrOvertaken ends a long run, whose settings are no longer those in force.
var ErrOvertaken = errors.New("the settings have changed")

// Refresh returns the run's input with snapshots from now. Those of the quiet bindings stay as they are.
func (in *Input) Refresh(ctx context.Context) (*Input, error) {
	fresh, err := in.list(ctx, func(spec Spec) bool { return !spec.Quiet })
	if err != nil {
		return nil, err
	}
	if kept := KeptSettings.One(fresh); kept != KeptSettings.One(in) && kept != kept.After(in.Given) {
		return nil, ErrOvertaken
	}
	return fresh, nil
}

func (in *Input) list(ctx context.Context, anew func(Spec) bool) (*Input, error) {
	snapshots := Snapshots{}
	for _, spec := range in.watches {
		// A hook lists an optional kind for itself.
		if !anew(spec) {
			snapshots[spec.Name] = in.Snapshots.Get(spec.Name)
		} else if !spec.Kind.Empty() {
			listed, err := spec.list(ctx, in.Env)
			if client.IgnoreNotFound(err) != nil {
				return nil, err
			}
			maps.Copy(snapshots, listed)
		}
	}
	listed := *in
	listed.Snapshots = snapshots
	return &listed, nil
}
