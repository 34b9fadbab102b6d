package standalone

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/yaml"

	"github.com/latchkey-dev/latchkey/internal/binding"
	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/kube/platform"
	"github.com/latchkey-dev/latchkey/internal/settings"
)

// refuseDeckhouse goes by a CRD as well as a namespace, which a tenant could have made.
func refuseDeckhouse(ctx context.Context, api kube.API) error {
	crd, crdErr := kube.Find[apiextensionsv1.CustomResourceDefinition](ctx, api, "", kube.ModuleConfig.CRD)
	namespace, err := kube.Find[corev1.Namespace](ctx, api, "", "d8-system")
	if crd != nil && namespace != nil {
		return errors.New("this cluster runs Deckhouse, where Latchkey keeps its promises only as a Deckhouse module: " +
			"remove this installation, and install the module as docs/deckhouse.md says")
	}
	if err := cmp.Or(crdErr, err); err != nil {
		return fmt.Errorf("look for Deckhouse: %w", err)
	}
	return nil
}

// prepare creates what has to exist before addon-operator starts.
func prepare(ctx context.Context, api kube.API, opts options) error {
	for _, d := range opts.capabilities {
		if d.CRD == nil {
			continue
		}
		if err := ensureCRD(ctx, api, d.CRD); err != nil {
			return fmt.Errorf("create the %s CRD: %w", d.Kind.Kind, err)
		}
	}
	if opts.settings == nil {
		return nil
	}
	config := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: opts.namespace, Name: settings.Location(platform.Standalone(opts.namespace)).Name}}
	_, err := controllerutil.CreateOrPatch(ctx, api, config, func() error {
		if config.Data == nil {
			config.Data = map[string]string{}
		}
		config.Data[binding.Module] = string(opts.settings)
		return nil
	})
	if err != nil {
		return fmt.Errorf("store the settings: %w", err)
	}
	return nil
}

func ensureCRD(ctx context.Context, api kube.API, manifest []byte) error {
	crd := &apiextensionsv1.CustomResourceDefinition{}
	if err := yaml.UnmarshalStrict(manifest, crd); err != nil {
		return err
	}
	if err := createIfAbsent(ctx, api, crd); err != nil {
		return err
	}
	return wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		err := api.Get(ctx, client.ObjectKeyFromObject(crd), crd)
		return apihelpers.IsCRDConditionTrue(crd, apiextensionsv1.Established), err
	})
}

// createIfAbsent reads first, so that a restart writes nothing and needs no right to.
func createIfAbsent(ctx context.Context, api kube.API, object client.Object) error {
	_, err := controllerutil.CreateOrUpdate(ctx, api, object, func() error { return nil })
	return client.IgnoreAlreadyExists(err)
}
