package helmrelease

import (
	"context"
	"errors"
	"fmt"

	"helm.sh/helm/v3/pkg/storage"
	"helm.sh/helm/v3/pkg/storage/driver"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/latchkey-dev/latchkey/internal/kube"
)

const (
	annotationRelease   = "meta.helm.sh/release-name"
	annotationNamespace = "meta.helm.sh/release-namespace"
	// labelChecksum is on every release that addon-operator has made, and on no other.
	labelChecksum = "moduleChecksum"
)

// outliving are the kinds whose objects can outlast the release's history: by disabling, or by the loss of its namespace.
var outliving = []schema.GroupVersionKind{
	kube.Policy, kube.PolicyBinding, kube.RBAC("ClusterRole"), kube.RBAC("ClusterRoleBinding"), kube.RBAC("Role"), kube.RBAC("RoleBinding"),
}

// Rename gives another name to a release that addon-operator made under the module's own, as v0.1.0 did.
// It leaves alone a release of that name which a person installed. It can be cut short and run again.
func Rename(ctx context.Context, api kube.API, clients kubernetes.Interface, namespace, module, name string) error {
	patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%q}}}`, annotationRelease, name))
	for _, kind := range outliving {
		objects, err := kube.ListMetadata(ctx, api, kind, client.MatchingLabels{"module": module})
		if err != nil {
			return err
		}
		for _, object := range objects {
			// A tenant can forge these marks, so only the namespaces that the chart renders into count.
			rendered := object.Namespace == "" || object.Namespace == namespace || object.Namespace == "kube-system"
			if !rendered || object.Annotations[annotationRelease] != module || object.Annotations[annotationNamespace] != namespace {
				continue
			}
			// kube-system may have been closed since.
			if err := api.Patch(ctx, &object, patch); client.IgnoreNotFound(err) != nil && !apierrors.IsForbidden(err) && !apierrors.IsInvalid(err) {
				return err
			}
		}
	}
	return moveHistory(storage.Init(driver.NewSecrets(clients.CoreV1().Secrets(namespace))), module, name)
}

func moveHistory(releases *storage.Storage, from, to string) error {
	history, err := releases.History(from)
	if errors.Is(err, driver.ErrReleaseNotFound) {
		return nil
	}
	for _, release := range history {
		if release.Labels[labelChecksum] == "" {
			continue
		}
		// These labels are the driver's own, which it sets anew.
		for _, label := range driver.GetSystemLabels() {
			delete(release.Labels, label)
		}
		release.Name = to
		if err := releases.Create(release); err != nil && !errors.Is(err, driver.ErrReleaseExists) {
			return err
		}
		if _, err := releases.Delete(from, release.Version); err != nil {
			return err
		}
	}
	return err
}
