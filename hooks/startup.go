package hooks

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/yaml"

	"github.com/latchkey-dev/latchkey"
	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/binding"
	"github.com/latchkey-dev/latchkey/internal/capability"
	"github.com/latchkey-dev/latchkey/internal/engine/admission"
)

// startup installs the module's CRDs. The hosts would do that before Helm has made the admission
// policies, and an object that a GitOps tool applied in between would be stored unchecked.
// Here a barrier goes first, which the admission hook lifts.
func startup(capabilities capability.List) binding.Hook {
	return binding.Hook{Name: "startup", When: binding.OnStartup, Handle: func(ctx context.Context, in *binding.Input) error {
		ctx, cancel := context.WithTimeout(ctx, time.Minute)
		defer cancel()
		if err := barUnchecked(ctx, in, capabilities.Guards()); err != nil {
			return err
		}
		for _, name := range slices.Sorted(maps.Keys(ownCRDs())) {
			if err := installCRD(ctx, in, name); err != nil {
				return fmt.Errorf("install CRD %s: %w", name, err)
			}
		}
		return nil
	}}
}

// barUnchecked writes nothing on a restart, when every policy is known to be in force.
func barUnchecked(ctx context.Context, in *binding.Input, guarded []admission.Guarded) error {
	var unchecked []string
	for _, kind := range guarded {
		if kind.BuiltIn {
			continue
		}
		established, err := kind.Established(ctx, in.API, in.Platform)
		if err != nil {
			return fmt.Errorf("read ValidatingAdmissionPolicy %s: %w", kind.Name(), err)
		}
		if !established {
			unchecked = append(unchecked, kind.Kind)
		}
	}
	if len(unchecked) == 0 {
		return nil
	}
	return admission.RaiseBarrier(ctx, in.API, unchecked, map[string]string{"module": binding.Module})
}

func installCRD(ctx context.Context, in *binding.Input, name string) error {
	want, err := ownCRD(name)
	if err != nil {
		return err
	}
	crd := &apiextensionsv1.CustomResourceDefinition{ObjectMeta: metav1.ObjectMeta{Name: name}}
	_, err = controllerutil.CreateOrUpdate(ctx, in.API, crd, func() error {
		crd.Labels, crd.Spec = labels.Merge(crd.Labels, in.OwnLabels()), want.Spec
		return nil
	})
	if err != nil {
		return err
	}
	// The other hooks' bindings start next, and fail for a kind that is not served.
	return wait.PollUntilContextCancel(ctx, 20*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		err := in.API.Get(ctx, client.ObjectKeyFromObject(crd), crd)
		return apihelpers.IsCRDConditionTrue(crd, apiextensionsv1.Established), err
	})
}

// ownCRDs has each CRD's file in the module, by the CRD's name. controller-gen names a file GROUP_PLURAL.yaml.
var ownCRDs = sync.OnceValue(func() map[string]string {
	group, crds := v1alpha1.GroupVersion.Group, map[string]string{}
	files, _ := fs.Glob(latchkey.CRDs, "crds/"+group+"_*.yaml")
	for _, file := range files {
		_, plural, _ := strings.Cut(strings.TrimSuffix(file, ".yaml"), "_")
		crds[plural+"."+group] = file
	}
	return crds
})

// ownCRD has the API server's defaults, so that it equals one that is installed.
func ownCRD(name string) (*apiextensionsv1.CustomResourceDefinition, error) {
	manifest, err := fs.ReadFile(latchkey.CRDs, ownCRDs()[name])
	crd := &apiextensionsv1.CustomResourceDefinition{}
	err = cmp.Or(err, yaml.Unmarshal(manifest, crd))
	apiextensionsv1.SetDefaults_CustomResourceDefinitionSpec(&crd.Spec)
	return crd, err
}
