package kube

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Find reads an object live. It returns nil, and no error, if there is none.
func Find[T any, P interface {
	*T
	client.Object
}](ctx context.Context, api client.Reader, namespace, name string) (P, error) {
	object := P(new(T))
	if err := api.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, object); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return object, nil
}

// List lists a kind without its Go type.
func List(ctx context.Context, api client.Reader, kind schema.GroupVersionKind, options ...client.ListOption) ([]unstructured.Unstructured, error) {
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
	err := api.List(ctx, list, options...)
	return list.Items, err
}

// ListMetadata lists a kind without any object's content, such as a Secret's data.
func ListMetadata(ctx context.Context, api client.Reader, kind schema.GroupVersionKind, options ...client.ListOption) ([]metav1.PartialObjectMetadata, error) {
	list := &metav1.PartialObjectMetadataList{}
	list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
	err := api.List(ctx, list, options...)
	for i := range list.Items {
		list.Items[i].SetGroupVersionKind(kind)
	}
	return list.Items, err
}

// Save creates or updates a Secret if edit changes it, given the one last read,
// or nil. It returns the Secret as it is now known, also with an error.
func Save(ctx context.Context, api client.Writer, namespace string, stored *corev1.Secret, edit func(*corev1.Secret) error) (*corev1.Secret, error) {
	next := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: namespace}}
	if stored != nil {
		next = stored.DeepCopy()
	}
	err := edit(next)
	switch {
	case err != nil:
	case stored == nil:
		err = api.Create(ctx, next)
	case !equality.Semantic.DeepEqual(stored, next):
		// This stops the tracking of fields, which costs the API server more than the write, and fills every informer.
		next.ManagedFields = []metav1.ManagedFieldsEntry{{}}
		err = api.Update(ctx, next)
	}
	if err != nil {
		return stored, fmt.Errorf("cannot write Secret %s/%s: %w", namespace, next.Name, err)
	}
	return next, nil
}

// Delete deletes this very object, and not a later one of the same name.
func Delete(ctx context.Context, api client.Writer, object client.Object) error {
	return client.IgnoreNotFound(api.Delete(ctx, object, client.Preconditions{UID: new(object.GetUID())}))
}

// Destroy is Delete for an object that tokens depend on. It drops finalizers,
// with which anyone who may edit the object could keep those tokens alive.
func Destroy(ctx context.Context, api client.Writer, object client.Object) error {
	if err := Delete(ctx, api, object); err != nil || len(object.GetFinalizers()) == 0 {
		return err
	}
	patch := `{"metadata":{"uid":"` + string(object.GetUID()) + `","finalizers":null}}`
	return client.IgnoreNotFound(api.Patch(ctx, object, client.RawPatch(types.MergePatchType, []byte(patch))))
}

// Stale reports whether a write failed only because the object had changed since it was read.
func Stale(err error) bool {
	return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err)
}

// Refused reports whether the server answered that it did not make a write.
func Refused(err error) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	return ok && status.ErrStatus.Code < http.StatusInternalServerError
}

// Operation is one step of a JSON patch.
type Operation struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value"`
}
