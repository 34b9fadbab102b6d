package record

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
)

// Source is the object that asks for a credential.
type Source struct {
	APIVersion string    `json:"apiVersion"`
	Kind       string    `json:"kind"`
	Namespace  string    `json:"namespace,omitempty"`
	Name       string    `json:"name"`
	UID        types.UID `json:"uid"`
}

// SourceOf is an object as a source.
func SourceOf(object *unstructured.Unstructured) Source {
	return Source{APIVersion: object.GetAPIVersion(), Kind: object.GetKind(), Namespace: object.GetNamespace(), Name: object.GetName(), UID: object.GetUID()}
}

// ParseMark is the source that an object is marked as, if any. It has no version and no UID.
func ParseMark(object metav1.Object) (Source, bool) {
	switch parts := strings.Split(object.GetAnnotations()[v1alpha1.AnnotationSource], "/"); len(parts) {
	case 2:
		return Source{Kind: parts[0], Name: parts[1]}, true
	case 3:
		return Source{Kind: parts[0], Namespace: parts[1], Name: parts[2]}, true
	default:
		return Source{}, false
	}
}

// String is the source's mark. It has no UID, which a restore would change.
func (s Source) String() string {
	if s.Namespace == "" {
		return s.Kind + "/" + s.Name
	}
	return strings.Join([]string{s.Kind, s.Namespace, s.Name}, "/")
}

// Reference is the source as the subject of an Event.
func (s Source) Reference() corev1.ObjectReference {
	return corev1.ObjectReference{APIVersion: s.APIVersion, Kind: s.Kind, Namespace: s.Namespace, Name: s.Name, UID: s.UID}
}

// Mark labels and annotates an object as made for this source.
func (s Source) Mark(object *metav1.ObjectMeta) {
	metav1.SetMetaDataLabel(object, v1alpha1.LabelManagedBy, v1alpha1.ManagedBy)
	metav1.SetMetaDataAnnotation(object, v1alpha1.AnnotationSource, s.String())
}

// Own makes the source an owner of the object where Kubernetes allows that. It
// is a backstop: the garbage collector cleans up while Latchkey is down.
func (s Source) Own(object *metav1.ObjectMeta) {
	if s.Namespace != "" && s.Namespace != object.Namespace {
		return
	}
	owner := metav1.OwnerReference{APIVersion: s.APIVersion, Kind: s.Kind, Name: s.Name, UID: s.UID}
	for i, existing := range object.OwnerReferences {
		if existing.Kind == s.Kind && existing.Name == s.Name {
			object.OwnerReferences[i] = owner
			return
		}
	}
	object.OwnerReferences = append(object.OwnerReferences, owner)
}
