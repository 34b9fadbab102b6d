package bootstrap

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/kube/annotation"
	"github.com/latchkey-dev/latchkey/internal/kube/naming"
	"github.com/latchkey-dev/latchkey/internal/report/reason"
)

// Wanted reports whether a NodeGroup asks for a token. A typing mistake must
// not revoke, so a group with one counts, and has a problem.
func Wanted(group *unstructured.Unstructured) (bool, *reason.Problem) {
	nodeType, _, _ := unstructured.NestedString(group.Object, "spec", "nodeType")
	joinsByToken := slices.Contains([]string{"Static", "CloudStatic", "CloudPermanent"}, nodeType)
	wanted, unreadable := annotation.Flag(group.GetAnnotations(), v1alpha1.AnnotationNodeToken, joinsByToken)
	return wanted || unreadable != nil, unreadable
}

// Credential identifies the credential of a NodeGroup.
func Credential(group record.Source, moduleNamespace string) record.ID {
	return record.ID{
		Capability: v1alpha1.CapabilityNode,
		Source:     group,
		Secret:     record.Place{Namespace: moduleNamespace, Name: naming.Object("join-" + group.Name)},
	}
}
