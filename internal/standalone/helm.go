package standalone

import (
	"errors"
	"slices"
	"strings"

	helmclient "github.com/flant/addon-operator/pkg/helm/client"
	"helm.sh/helm/v3/pkg/storage"
	"helm.sh/helm/v3/pkg/storage/driver"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/restmapper"
	"sigs.k8s.io/yaml"

	"github.com/latchkey-dev/latchkey/internal/hook"
)

// ownRelease is addon-operator's Helm client, made safe for a cluster that is not its own.
type ownRelease struct {
	helmclient.HelmClient
	clients kubernetes.Interface
}

// ListReleasesNames hides other releases from addon-operator, which at start
// uninstalls every release in its namespace that is not one of its modules.
func (h ownRelease) ListReleasesNames() ([]string, error) {
	names, err := h.HelmClient.ListReleasesNames()
	return slices.DeleteFunc(names, func(name string) bool { return name != hook.Module }), err
}

// UpgradeRelease survives the removal of a CRD that the chart had an object of,
// such as PrometheusRule. Helm alone would never upgrade that release again.
func (h ownRelease) UpgradeRelease(name, chart string, valuesPaths, setValues []string, labels map[string]string, namespace string) error {
	err := h.HelmClient.UpgradeRelease(name, chart, valuesPaths, setValues, labels, namespace)
	if err != nil {
		// addon-operator tries again in a few seconds.
		return errors.Join(err, h.forgetUnserved(name, namespace))
	}
	return nil
}

func (h ownRelease) forgetUnserved(name, namespace string) error {
	mapper := restmapper.NewDeferredDiscoveryRESTMapper(memory.NewMemCacheClient(h.clients.Discovery()))
	unserved := func(document string) bool {
		var object metav1.TypeMeta
		if yaml.Unmarshal([]byte(document), &object) != nil {
			return false
		}
		_, err := mapper.RESTMapping(object.GroupVersionKind().GroupKind())
		return meta.IsNoMatchError(err)
	}
	releases := storage.Init(driver.NewSecrets(h.clients.CoreV1().Secrets(namespace)))
	history, err := releases.History(name)
	for _, release := range history {
		const separator = "\n---\n"
		if served := strings.Join(slices.DeleteFunc(strings.Split(release.Manifest, separator), unserved), separator); served != release.Manifest {
			release.Manifest = served
			err = errors.Join(err, releases.Update(release))
		}
	}
	return err
}
