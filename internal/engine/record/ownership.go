package record

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
)

// Ownership is the one test of whether an object is Latchkey's to change. It is asked only of an object
// at a name that Latchkey gives, so a copy elsewhere never counts. Any one of its parts is enough.
type Ownership struct {
	// Source is the one that the object would be marked as.
	Source Source
	// UID and Type are for an object whose mark an edit may have dropped. No edit changes either.
	UID  types.UID
	Type corev1.SecretType
	// AnyMark takes Latchkey's label, or any source's mark. It is for a namespace that only admins write to.
	AnyMark bool
}

// Covers reports whether the object is Latchkey's.
func (o Ownership) Covers(object metav1.Object) bool {
	mark := object.GetAnnotations()[v1alpha1.AnnotationSource]
	secret, isSecret := object.(*corev1.Secret)
	switch {
	case o.Source.Kind != "" && mark == o.Source.String():
		return true
	case o.UID != "" && object.GetUID() == o.UID:
		return true
	case o.Type != "" && isSecret && secret.Type == o.Type:
		return true
	default:
		return o.AnyMark && (mark != "" || object.GetLabels()[v1alpha1.LabelManagedBy] == v1alpha1.ManagedBy)
	}
}

// Owns is the Ownership that goes by the source's mark alone.
func (s Source) Owns(object metav1.Object) bool { return Ownership{Source: s}.Covers(object) }
