package access

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/gateway/table"
	"github.com/latchkey-dev/latchkey/internal/report/reason"
)

// reserved reports whether a label or an annotation could make an output pass
// for a record, an entrypoint, a bootstrap token, or another tool's own object.
func reserved(key string) bool {
	prefix, _, _ := strings.Cut(key, "/")
	return prefix == v1alpha1.GroupVersion.Group || prefix == "node-manager.deckhouse.io" || strings.HasPrefix(key, "kubernetes.io/service-account.") ||
		slices.Contains([]string{v1alpha1.LabelManagedBy, "heritage", corev1.LastAppliedConfigAnnotation}, key)
}

// The starts of names that no output may have, anywhere and in the module's namespace.
var (
	reservedNames    = []string{record.NamePrefix, table.AnchorPrefix, "bootstrap-token-", "sh.helm.release."}
	reservedInModule = []string{"latchkey-", "join-"}
)

// keysLength is what an output adds to its record.
func keysLength(output v1alpha1.Output) (length int) {
	for _, keyed := range []map[string]string{output.Labels, output.Annotations} {
		for key := range keyed {
			length += len(key)
		}
	}
	return length
}

// check finds in an output what the CRD's schema cannot.
func check(index int, output v1alpha1.Output, store record.Store) *reason.Problem {
	path := field.NewPath("spec", "outputs").Index(index)
	faults := checkMetadata(path, "labels", output.Labels, output.Annotations)
	name, inModule := string(output.Name), string(output.Namespace) == store.Namespace
	starts := func(prefix string) bool { return strings.HasPrefix(name, prefix) }
	if slices.ContainsFunc(reservedNames, starts) || (inModule && slices.ContainsFunc(reservedInModule, starts)) {
		faults = append(faults, field.Forbidden(path.Child("name"), "names that start like this one are reserved: choose another"))
	}
	if store.Location == record.BesideSecret && keysLength(output) > record.MaxTenantKeys {
		faults = append(faults, field.Forbidden(path, fmt.Sprintf(
			"the keys of its labels and annotations have over %d characters together: remove some", record.MaxTenantKeys)))
	}
	if err := checkServer(output); err != nil {
		faults = append(faults, field.Forbidden(path.Child("server"), err.Error()))
	}
	if output.Format == v1alpha1.FormatClusterAPI {
		faults = append(faults, checkClusterAPI(path, output)...)
	}
	return first(faults)
}

// CheckTarget finds in a target what the CRD's schema cannot.
func CheckTarget(target v1alpha1.Target) *reason.Problem {
	return first(checkMetadata(field.NewPath("spec", "target"), "namespaceLabels", target.NamespaceLabels, nil))
}

func checkMetadata(path *field.Path, labelsField string, labels, annotations map[string]string) field.ErrorList {
	faults := append(metavalidation.ValidateLabels(labels, path.Child(labelsField)),
		apivalidation.ValidateAnnotations(annotations, path.Child("annotations"))...)
	for _, key := range slices.Concat(slices.Collect(maps.Keys(labels)), slices.Collect(maps.Keys(annotations))) {
		if reserved(key) {
			faults = append(faults, field.Forbidden(path, fmt.Sprintf("the label or annotation %s is reserved: remove it", key)))
		}
	}
	return faults
}

func first(faults field.ErrorList) *reason.Problem {
	if len(faults) == 0 {
		return nil
	}
	// The faults come from maps, and the message must be the same on every run.
	least := slices.MinFunc(faults, func(a, b *field.Error) int { return strings.Compare(a.Error(), b.Error()) })
	return reason.InvalidSpec.Because("%v", least)
}
