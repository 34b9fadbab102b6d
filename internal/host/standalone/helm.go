package standalone

import (
	"errors"
	"slices"

	"github.com/flant/addon-operator/pkg/app"
	helmclient "github.com/flant/addon-operator/pkg/helm/client"
	"k8s.io/client-go/kubernetes"

	"github.com/latchkey-dev/latchkey/internal/binding"
	"github.com/latchkey-dev/latchkey/internal/host/helmrelease"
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
	return slices.DeleteFunc(names, func(name string) bool { return name != binding.Module }), err
}

// UpgradeRelease survives the removal of a CRD that the chart had an object of.
func (h ownRelease) UpgradeRelease(name, chart string, valuesPaths, setValues []string, labels map[string]string, namespace string) error {
	return h.repairAfter(h.HelmClient.UpgradeRelease(name, chart, valuesPaths, setValues, labels, namespace))
}

// DeleteRelease does too.
func (h ownRelease) DeleteRelease(name string) error {
	return h.repairAfter(h.HelmClient.DeleteRelease(name))
}

// repairAfter keeps the error, on which addon-operator tries again in a few seconds.
func (h ownRelease) repairAfter(err error) error {
	if err == nil {
		return nil
	}
	return errors.Join(err, helmrelease.ForgetUnserved(h.clients, app.Namespace, binding.Module))
}
