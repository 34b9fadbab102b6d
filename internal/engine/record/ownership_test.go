package record

import (
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
)

func TestOwnership(t *testing.T) {
	source := Source{Kind: "Kind", Name: "a"}
	marked := func(mark string) *corev1.Secret {
		return &corev1.Secret{Type: "t", ObjectMeta: metav1.ObjectMeta{UID: "u", Annotations: map[string]string{v1alpha1.AnnotationSource: mark}}}
	}
	labelled := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{v1alpha1.LabelManagedBy: v1alpha1.ManagedBy}}}
	for _, tc := range []struct {
		name string
		Ownership
		object metav1.Object
		want   bool
	}{
		{"the source's mark", Ownership{Source: source}, marked("Kind/a"), true},
		{"another source's mark", Ownership{Source: source}, marked("Kind/b"), false},
		{"the label is no source's mark", Ownership{Source: source}, labelled, false},
		{"the known UID, with the mark dropped", Ownership{Source: source, UID: "u"}, marked(""), true},
		{"another UID", Ownership{Source: source, UID: "v"}, marked(""), false},
		{"Latchkey's type", Ownership{Type: "t"}, marked(""), true},
		{"another type", Ownership{Type: "s"}, marked("Kind/a"), false},
		{"any mark, where that is enough", Ownership{AnyMark: true}, marked("Kind/b"), true},
		{"or the label", Ownership{AnyMark: true}, labelled, true},
		{"but not neither", Ownership{AnyMark: true}, marked(""), false},
		{"what is not known matches no empty field", Ownership{}, &corev1.Secret{}, false},
		{"nor the mark of no source", Ownership{}, marked("/"), false},
	} {
		require.Equal(t, tc.want, tc.Covers(tc.object), tc.name)
	}
}
