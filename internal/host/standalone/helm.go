package standalone

import (
	"errors"
	"slices"

	"github.com/flant/addon-operator/pkg/app"
	helmclient "github.com/flant/addon-operator/pkg/helm/client"
	"github.com/flant/addon-operator/pkg/utils"
	"k8s.io/client-go/kubernetes"

	"github.com/latchkey-dev/latchkey/internal/binding"
	"github.com/latchkey-dev/latchkey/internal/host/helmrelease"
)

// releaseName leaves the module's own name, which addon-operator would take, to whoever installs the chart in deploy/.
const releaseName = binding.Module + "-module"

// ownRelease is addon-operator's Helm client, made safe for a cluster that is not its own.
// Whatever release it is asked about, it acts on releaseName.
type ownRelease struct {
	helmclient.HelmClient
	clients kubernetes.Interface
}

// ListReleasesNames hides other releases from addon-operator, which at start
// uninstalls every release in its namespace that is not one of its modules.
func (h ownRelease) ListReleasesNames() ([]string, error) {
	names, err := h.HelmClient.ListReleasesNames()
	if slices.Contains(names, releaseName) {
		return []string{binding.Module}, err
	}
	return nil, err
}

// UpgradeRelease survives the removal of a CRD that the chart had an object of.
func (h ownRelease) UpgradeRelease(_, chart string, valuesPaths, setValues []string, labels map[string]string, namespace string) error {
	return h.repairAfter(h.HelmClient.UpgradeRelease(releaseName, chart, valuesPaths, setValues, labels, namespace))
}

// DeleteRelease does too.
func (h ownRelease) DeleteRelease(string) error {
	return h.repairAfter(h.HelmClient.DeleteRelease(releaseName))
}

// repairAfter keeps the error, on which addon-operator tries again in a few seconds.
func (h ownRelease) repairAfter(err error) error {
	if err == nil {
		return nil
	}
	return errors.Join(err, helmrelease.ForgetUnserved(h.clients, app.Namespace, releaseName))
}

func (h ownRelease) Render(_, chart string, valuesPaths, setValues []string, labels map[string]string, namespace string, debug bool) (string, error) {
	return h.HelmClient.Render(releaseName, chart, valuesPaths, setValues, labels, namespace, debug)
}

func (h ownRelease) LastReleaseStatus(string) (revision, status string, err error) {
	return h.HelmClient.LastReleaseStatus(releaseName)
}

func (h ownRelease) IsReleaseExists(string) (bool, error) {
	return h.HelmClient.IsReleaseExists(releaseName)
}

func (h ownRelease) GetReleaseValues(string) (utils.Values, error) {
	return h.HelmClient.GetReleaseValues(releaseName)
}

func (h ownRelease) GetReleaseChecksum(string) (string, error) {
	return h.HelmClient.GetReleaseChecksum(releaseName)
}

func (h ownRelease) GetReleaseLabels(_, label string) (string, error) {
	return h.HelmClient.GetReleaseLabels(releaseName, label)
}
