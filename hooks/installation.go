package hooks

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/latchkey-dev/latchkey/internal/binding"
	"github.com/latchkey-dev/latchkey/internal/binding/watch"
	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/settings"
)

// installation looks after what the other hooks depend on. It puts back the module's namespace
// and its CRDs, and fails for as long as one is missing. It guesses the cluster's address where
// that is needed, and reports a mistake in the settings.
func installation() binding.Hook {
	watches := append(binding.Quietly(watch.LastingEvents), watch.ClusterBindings...)
	for _, name := range slices.Sorted(maps.Keys(ownCRDs())) {
		watches = append(watches, crdServed(name))
	}
	return binding.Hook{Name: "installation", Bindings: watches, Handle: checkInstallation}
}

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
	if err := guessAddress(ctx, in, events); err != nil {
		return err
	}
	if skipped := watch.Cluster(in).Skipped(); skipped != nil {
		events.EmitOnce(ctx, settings.Location(in.Platform), skipped)
	}

	valid := 1.0
	if mistake := in.Given.Mistake; mistake != nil {
		meanwhile := "The last good ones stay in force"
		if valid = 0; in.Settings.Mistake != nil {
			meanwhile = "There are no earlier ones, so what depends on them gets no new token"
		}
		events.EmitOnce(ctx, settings.Location(in.Platform), mistake.Reason.Because("%s. %s", mistake.Message, meanwhile))
	}
	gauges := in.Succeeded(events.Now)
	gauges.Set("latchkey_settings_valid", valid, map[string]string{})
	gauges.Set("latchkey_gateway_enabled", map[bool]float64{true: 1}[in.Settings.Gateway.Enabled], map[string]string{})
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
	crd, err := ownCRD(name)
	if err != nil {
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
