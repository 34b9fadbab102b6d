package harness

import (
	"encoding/json"
	"path"

	sdk "github.com/deckhouse/module-sdk/pkg"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/latchkey-dev/latchkey/internal/kube"
)

// collector is the part of the patch collector that the hooks use. Any other call panics.
type collector struct {
	sdk.PatchCollector
	cluster      *Cluster
	descriptions []string
	operations   []func() error
}

func (c *collector) add(verb string, object client.Object, do func() error) {
	c.descriptions = append(c.descriptions, verb+" "+describe(object))
	c.operations = append(c.operations, do)
}

func (c *collector) apply() []string {
	for _, do := range c.operations {
		require.NoError(c.cluster.t, client.IgnoreNotFound(do()))
	}
	return c.descriptions
}

func (c *collector) DeleteInBackground(apiVersion, kind, namespace, name string) {
	object := reference(apiVersion, kind, namespace, name)
	c.add("delete", object, func() error { return c.cluster.store.Delete(c.cluster.t.Context(), object) })
}

// PatchWithJSON takes only a status, which is all that hooks leave to the collector to patch.
func (c *collector) PatchWithJSON(patch any, apiVersion, kind, namespace, name string, _ ...sdk.PatchCollectorOption) {
	encoded, err := json.Marshal(patch)
	require.NoError(c.cluster.t, err)
	object := reference(apiVersion, kind, namespace, name)
	c.add("patch", object, func() error {
		return c.cluster.store.Status().Patch(c.cluster.t.Context(), object, client.RawPatch(types.JSONPatchType, encoded))
	})
}

func reference(apiVersion, kind, namespace, name string) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	object.SetAPIVersion(apiVersion)
	object.SetKind(kind)
	object.SetNamespace(namespace)
	object.SetName(name)
	return object
}

// describe gives Kind/namespace/name.
func describe(object client.Object) string {
	kind, _ := apiutil.GVKForObject(object, kube.Scheme)
	return path.Join(kind.Kind, object.GetNamespace(), object.GetName())
}
