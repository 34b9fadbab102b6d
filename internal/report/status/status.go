// Package status writes the status of Latchkey's own kinds. It imports the client, and no SDK.
package status

import (
	"context"
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/latchkey-dev/latchkey/internal/kube"
)

// Sender delivers a JSON patch to an object's status.
type Sender func(context.Context, corev1.ObjectReference, []kube.Operation) error

// Write replaces an object's status if that has changed. It fails if the object is a later one of
// the same name or, where the reference has a resourceVersion, if it has been changed since.
func Write[Status any](ctx context.Context, send Sender, object corev1.ObjectReference, before, after Status) error {
	if ctx.Err() != nil || equality.Semantic.DeepEqual(before, after) {
		return nil //nolint:nilerr // A shutdown is no verdict on the object.
	}
	same := kube.Operation{Op: "test", Path: "/metadata/uid", Value: object.UID}
	if object.ResourceVersion != "" {
		same = kube.Operation{Op: "replace", Path: "/metadata/resourceVersion", Value: object.ResourceVersion}
	}
	return client.IgnoreNotFound(send(ctx, object, append([]kube.Operation{same}, replacing(before, after)...)))
}

// replacing goes field by field, and so leaves the one that the gateway writes, which no snapshot has.
// The CRDs default a status to {}, so there always is one.
func replacing[Status any](before, after Status) (operations []kube.Operation) {
	next := fields(after)
	for _, name := range sets.List(sets.KeySet(fields(before)).Union(sets.KeySet(next))) {
		// The API server drops a field that is null. Removing one would fail if it were gone already.
		operations = append(operations, kube.Operation{Op: "add", Path: "/status/" + name, Value: next[name]})
	}
	return operations
}

func fields[Status any](status Status) (byName map[string]json.RawMessage) {
	// A status is an API type, and so a JSON object.
	encoded, _ := json.Marshal(status)
	_ = json.Unmarshal(encoded, &byName)
	return byName
}

// Through sends at once, with the caller's own client.
func Through(api client.StatusClient) Sender {
	return func(ctx context.Context, to corev1.ObjectReference, operations []kube.Operation) error {
		patch, err := json.Marshal(operations)
		if err != nil {
			return err
		}
		object := &unstructured.Unstructured{}
		object.SetGroupVersionKind(to.GroupVersionKind())
		object.SetNamespace(to.Namespace)
		object.SetName(to.Name)
		return api.Status().Patch(ctx, object, client.RawPatch(types.JSONPatchType, patch))
	}
}
