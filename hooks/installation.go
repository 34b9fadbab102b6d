package hooks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/latchkey-dev/latchkey"
	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/binding"
	"github.com/latchkey-dev/latchkey/internal/binding/watch"
	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/settings"
)

// installation looks after what the other hooks depend on. It puts back the module's namespace
// and its CRDs, fails for as long as one is missing, and reports a mistake in the settings.
func installation() binding.Hook {
	watches := binding.Quietly(watch.LastingEvents)
	for _, name := range slices.Sorted(maps.Keys(ownCRDs())) {
		watches = append(watches, crdServed(name))
	}
	return binding.Hook{Name: "installation", Bindings: watches, Handle: checkInstallation}
}

// ownCRDs has each CRD's file in the module, by the CRD's name. controller-gen names a file GROUP_PLURAL.yaml.
var ownCRDs = sync.OnceValue(func() map[string]string {
	group, crds := v1alpha1.GroupVersion.Group, map[string]string{}
	files, _ := fs.Glob(latchkey.Files, "crds/"+group+"_*.yaml")
	for _, file := range files {
		_, plural, _ := strings.Cut(strings.TrimSuffix(file, ".yaml"), "_")
		crds[plural+"."+group] = file
	}
	return crds
})

// crdServed is empty if there is no such CRD.
func crdServed(name string) binding.Binding[bool] {
	return binding.Binding[bool]{
		Name: name, Kind: kube.CRD, Named: name, Reads: binding.Reads{".status.conditions"},
		Filter: binding.Typed(func(crd *apiextensionsv1.CustomResourceDefinition) (bool, bool) {
			return apihelpers.IsCRDConditionTrue(crd, apiextensionsv1.Established) && crd.DeletionTimestamp == nil, true
		}),
	}
}

func checkInstallation(ctx context.Context, in *binding.Input) error {
	events, err := watch.Events(ctx, in)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	missing := ensureNamespace(ctx, in)
	for _, name := range slices.Sorted(maps.Keys(ownCRDs())) {
		missing = errors.Join(missing, ensureCRD(ctx, in, name))
	}
	if missing != nil {
		return missing
	}

	valid := 1.0
	if mistake := in.Given.Mistake; mistake != nil {
		meanwhile := "The last good ones stay in force"
		if valid = 0; in.Settings.Mistake != nil {
			meanwhile = "There are no earlier ones, so what depends on them gets no new token"
		}
		events.EmitOnce(ctx, settings.Location(in.Platform), mistake.Reason.Because("%s. %s", mistake.Message, meanwhile))
	}
	in.Succeeded(events.Now).Set("latchkey_settings_valid", valid, map[string]string{})
	return nil
}

// ensureNamespace reads live, which also shows that the API server still accepts Latchkey.
func ensureNamespace(ctx context.Context, in *binding.Input) error {
	found, err := kube.Find[corev1.Namespace](ctx, in.API, "", in.Namespace)
	switch {
	case err != nil:
		return fmt.Errorf("read namespace %s: %w", in.Namespace, err)
	case found == nil && in.HelmMakesNamespace:
		return binding.ErrWaiting
	case found == nil:
		return putBack(ctx, in, "namespace", &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: in.Namespace}})
	case found.DeletionTimestamp != nil:
		return fmt.Errorf("namespace %s is being deleted", in.Namespace)
	default:
		return nil
	}
}

func ensureCRD(ctx context.Context, in *binding.Input, name string) error {
	if served := crdServed(name).All(in); slices.Contains(served, true) {
		return nil
	} else if len(served) > 0 {
		return fmt.Errorf("CRD %s is not served, or is being deleted", name)
	}
	manifest, err := fs.ReadFile(latchkey.Files, ownCRDs()[name])
	crd := &apiextensionsv1.CustomResourceDefinition{}
	if err := cmp.Or(err, yaml.Unmarshal(manifest, crd)); err != nil {
		return err
	}
	return putBack(ctx, in, "CRD", crd)
}

// putBack always returns an error, so that the next run confirms the result.
func putBack(ctx context.Context, in *binding.Input, kind string, object client.Object) error {
	object.SetLabels(in.OwnLabels())
	switch err := in.API.Create(ctx, object); {
	case apierrors.IsAlreadyExists(err):
		return binding.ErrWaiting
	case err != nil:
		return fmt.Errorf("%s %s is missing, and cannot be made again: %w", kind, object.GetName(), err)
	default:
		return fmt.Errorf("%s %s was missing, and has been made again", kind, object.GetName())
	}
}
