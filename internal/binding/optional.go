package binding

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	sdk "github.com/deckhouse/module-sdk/pkg"
	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/latchkey-dev/latchkey/internal/kube"
)

// Optional is a binding to a kind whose CRD may be absent. It starts with no
// kind, since one that is not served would stop the module, and the host binds
// it when it can. Its snapshot is only ever a shortcut for listing.
type Optional[T any] struct {
	Binding Binding[T]
	Kind    kube.Kind
}

// Bindings are the watches on the CRD and on the kind.
func (o Optional[T]) Bindings() []Watch {
	spec := o.Binding.Spec()
	spec.Optional = &o.Kind
	return []Watch{Definition(o.Kind), spec}
}

// Definition watches a CRD, and keeps the best version that it serves.
func Definition(kind kube.Kind) Binding[schema.GroupVersionKind] {
	return Binding[schema.GroupVersionKind]{
		Name: strings.ToLower(kind.Kind) + "-crd", Kind: kube.CRD, Named: kind.CRD,
		Reads: Reads{".spec.versions[] | .name, .served", ".status.conditions"},
		Filter: Typed(func(crd *apiextensionsv1.CustomResourceDefinition) (schema.GroupVersionKind, bool) {
			best := slices.IndexFunc(kind.Versions, func(version string) bool { return apihelpers.HasServedCRDVersion(crd, version) })
			if best < 0 || !apihelpers.IsCRDConditionTrue(crd, apiextensionsv1.Established) {
				return schema.GroupVersionKind{}, false
			}
			return kind.WithVersion(kind.Versions[best]), true
		}),
	}
}

// Optional gives the kind that each optional binding should watch: empty if none is served.
func (h Hook) Optional(snapshots sdk.Snapshots) map[string]schema.GroupVersionKind {
	kinds := map[string]schema.GroupVersionKind{}
	for _, watch := range h.Bindings {
		if spec := watch.Spec(); spec.Optional != nil {
			kinds[spec.Name] = cmp.Or(Definition(*spec.Optional).decode(snapshots)...)
		}
	}
	return kinds
}

// All returns the snapshot. It lists the kind instead if the snapshot may not be
// following it: if that is empty, or is of a version that may no longer be served.
func (o Optional[T]) All(ctx context.Context, in *Input) ([]T, error) {
	binding := o.Binding
	if binding.Kind = Definition(o.Kind).One(in); binding.Kind.Empty() {
		return nil, nil
	}
	var first entry[T]
	if snapshot := in.Snapshots.Get(binding.Name); len(snapshot) > 0 && snapshot[0].UnmarshalTo(&first) == nil &&
		first.APIVersion == binding.Kind.GroupVersion().String() {
		return binding.All(in), nil
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	listed, err := binding.List(ctx, in)
	return listed, client.IgnoreNotFound(err)
}

// Find implements Finder.
func (o Optional[T]) Find(ctx context.Context, in *Input, namespace, name string) (*unstructured.Unstructured, error) {
	return o.Binding.kept(o.read(ctx, in, namespace, name))
}

// Live reads one object from the API server, and returns what the filter does.
func (o Optional[T]) Live(ctx context.Context, in *Input, namespace, name string) (value T, found bool, err error) {
	return o.Binding.filtered(o.read(ctx, in, namespace, name))
}

func (o Optional[T]) read(ctx context.Context, in *Input, namespace, name string) (*unstructured.Unstructured, error) {
	binding := o.Binding
	if binding.Kind = Definition(o.Kind).One(in); !binding.Kind.Empty() {
		if object, err := binding.read(ctx, in.API, namespace, name); object != nil || err != nil {
			return object, err
		}
	}
	// A version that is no longer served answers as an absent object does.
	served, _, err := Definition(o.Kind).Live(ctx, in.API, "", o.Kind.CRD)
	if err != nil || served.Empty() || served == binding.Kind {
		return nil, err
	}
	binding.Kind = served
	return binding.read(ctx, in.API, namespace, name)
}
