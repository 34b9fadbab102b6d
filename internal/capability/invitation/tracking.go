package invitation

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/latchkey-dev/latchkey/internal/binding"
)

// These mark an object that a tool would make again if it were deleted.
var (
	trackingAnnotations = []string{"argocd.argoproj.io/tracking-id", "meta.helm.sh/release-name"}
	trackingLabels      = []string{
		// Argo CD's, where it tracks by label: the default, and the one that it recommends in place of that.
		"app.kubernetes.io/instance", "argocd.argoproj.io/instance",
		"kustomize.toolkit.fluxcd.io/name", "helm.toolkit.fluxcd.io/name",
	}
)

// tracked reports whether Argo CD, Flux or Helm has the object.
func tracked(object metav1.Object) bool {
	has := func(marks map[string]string, keys []string) bool {
		return slices.ContainsFunc(keys, func(key string) bool { return marks[key] != "" })
	}
	return has(object.GetAnnotations(), trackingAnnotations) || has(object.GetLabels(), trackingLabels)
}

// trackingReads is what tracked reads.
func trackingReads() (reads binding.Reads) {
	for _, key := range trackingAnnotations {
		reads = append(reads, binding.Annotation(key))
	}
	for _, key := range trackingLabels {
		reads = append(reads, binding.Label(key))
	}
	return reads
}
