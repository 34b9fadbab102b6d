package harness

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/uuid"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/yaml"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/kube"
)

// Cluster is the fake cluster's state.
type Cluster struct {
	// Writes describes what the last run wrote with its own client: "create Secret/latchkey/x".
	// It leaves out the keeping of the settings, which any first run does.
	Writes []string
	// Refuse, if set, sees the description of each write first, and may fail it.
	Refuse func(write string) error

	// MaxTokenTTL, if set, is the most that TokenRequest grants.
	MaxTokenTTL time.Duration
	// Version is what the API server says that it is.
	Version string

	t     *testing.T
	store client.WithWatch
	now   time.Time
	mu    sync.Mutex
}

func newCluster(t *testing.T) *Cluster {
	builder := fake.NewClientBuilder().WithScheme(kube.NewScheme())
	for _, kind := range Capabilities.OwnKinds() {
		builder.WithStatusSubresource(reference(v1alpha1.GroupVersion.String(), kind.Kind, "", ""))
	}
	store := builder.Build()
	return &Cluster{Version: "v1.34.3", t: t, store: store, now: Start}
}

// Apply creates or replaces the objects in YAML streams.
func (c *Cluster) Apply(streams ...string) {
	c.t.Helper()
	for _, stream := range streams {
		for document := range strings.SplitSeq(stream, "\n---\n") {
			object := &unstructured.Unstructured{}
			require.NoError(c.t, yaml.Unmarshal([]byte(document), object), document)
			c.Put(object)
		}
	}
}

// Put creates or replaces an object. As with kubectl apply, its finalizers stay unless it lists some.
func (c *Cluster) Put(object client.Object) {
	c.t.Helper()
	existing := object.DeepCopyObject().(client.Object)
	if c.store.Get(c.t.Context(), client.ObjectKeyFromObject(object), existing) != nil {
		object.SetResourceVersion("")
		c.stamp(object)
		require.NoError(c.t, c.store.Create(c.t.Context(), object))
		return
	}
	if object.GetFinalizers() == nil {
		object.SetFinalizers(existing.GetFinalizers())
	}
	object.SetUID(existing.GetUID())
	object.SetCreationTimestamp(existing.GetCreationTimestamp())
	object.SetResourceVersion(existing.GetResourceVersion())
	object.SetGeneration(existing.GetGeneration() + 1)
	require.NoError(c.t, c.store.Update(c.t.Context(), object))
}

// PutIfAbsent creates an object, unless there is one of its name.
func (c *Cluster) PutIfAbsent(object client.Object) {
	c.t.Helper()
	if c.store.Get(c.t.Context(), client.ObjectKeyFromObject(object), object.DeepCopyObject().(client.Object)) != nil {
		c.Put(object)
	}
}

// PutStatus replaces an object's status.
func (c *Cluster) PutStatus(object client.Object) {
	c.t.Helper()
	require.NoError(c.t, c.store.Status().Update(c.t.Context(), object))
}

func (c *Cluster) stamp(object client.Object) {
	object.SetUID(cmp.Or(object.GetUID(), uuid.NewUUID()))
	object.SetCreationTimestamp(metav1.NewTime(c.now))
	object.SetGeneration(1)
}

// Remove deletes the object that a YAML document names.
func (c *Cluster) Remove(document string) {
	c.t.Helper()
	object := &unstructured.Unstructured{}
	require.NoError(c.t, yaml.Unmarshal([]byte(document), object))
	c.Delete(object)
}

// Delete deletes an object.
func (c *Cluster) Delete(object client.Object) {
	c.t.Helper()
	require.NoError(c.t, c.store.Delete(c.t.Context(), object))
}

// Find returns an object, or nil.
func Find[T any, P interface {
	*T
	client.Object
}](h *Harness, namespace, name string) P {
	h.t.Helper()
	found, err := kube.Find[T, P](h.t.Context(), h.store, namespace, name)
	require.NoError(h.t, err)
	return found
}

// List fills a list with all objects of its kind.
func (c *Cluster) List(list client.ObjectList) {
	c.t.Helper()
	require.NoError(c.t, c.store.List(c.t.Context(), list))
}

// Secret returns a Secret, or nil.
func (h *Harness) Secret(namespace, name string) *corev1.Secret {
	h.t.Helper()
	return Find[corev1.Secret](h, namespace, name)
}

// Secrets returns the Secrets of one type.
func (c *Cluster) Secrets(secretType corev1.SecretType) []corev1.Secret {
	c.t.Helper()
	var list corev1.SecretList
	c.List(&list)
	return slices.DeleteFunc(list.Items, func(s corev1.Secret) bool { return s.Type != secretType })
}

// Warnings returns each Warning Event about an object, as "Reason: message" on a line.
func (c *Cluster) Warnings(name string) string {
	c.t.Helper()
	var list corev1.EventList
	c.List(&list)
	var lines strings.Builder
	for _, event := range list.Items {
		if event.InvolvedObject.Name == name && event.Type == corev1.EventTypeWarning {
			lines.WriteString(event.Reason + ": " + event.Message + "\n")
		}
	}
	return lines.String()
}

// Dump is all in which a hook can give a verdict, as text.
func (c *Cluster) Dump() string {
	c.t.Helper()
	var text strings.Builder
	lists := []client.ObjectList{&corev1.SecretList{}, &corev1.EventList{}}
	for _, kind := range Capabilities.OwnKinds() {
		list := &unstructured.UnstructuredList{}
		list.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(kind.Kind + "List"))
		lists = append(lists, list)
	}
	for _, list := range lists {
		c.List(list)
		require.NoError(c.t, json.NewEncoder(&text).Encode(list))
	}
	return text.String()
}
