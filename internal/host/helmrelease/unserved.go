// Package helmrelease repairs the module's own Helm release. Only the hosts import it.
package helmrelease

import (
	"errors"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/storage"
	"helm.sh/helm/v3/pkg/storage/driver"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/restmapper"
	"sigs.k8s.io/yaml"

	"github.com/latchkey-dev/latchkey/internal/kube"
)

const separator = "\n---\n"

// ForgetUnserved takes the objects of kinds that are no longer served, such as PrometheusRule,
// out of a release's history. With one in it, Helm would never upgrade or uninstall that release again.
func ForgetUnserved(clients kubernetes.Interface, namespace, name string) error {
	mapper := restmapper.NewDeferredDiscoveryRESTMapper(memory.NewMemCacheClient(clients.Discovery()))
	unserved := func(document string) bool {
		var object metav1.TypeMeta
		if yaml.Unmarshal([]byte(document), &object) != nil || object.Kind == "" || kube.Scheme.Recognizes(object.GroupVersionKind()) {
			return false
		}
		_, err := mapper.RESTMapping(object.GroupVersionKind().GroupKind())
		return meta.IsNoMatchError(err)
	}
	releases := storage.Init(driver.NewSecrets(clients.CoreV1().Secrets(namespace)))
	history, err := releases.History(name)
	if errors.Is(err, driver.ErrReleaseNotFound) {
		return nil
	}
	for _, release := range history {
		if served := strings.Join(slices.DeleteFunc(strings.Split(release.Manifest, separator), unserved), separator); served != release.Manifest {
			release.Manifest = served
			err = errors.Join(err, releases.Update(release))
		}
	}
	return err
}
