package e2e

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/latchkey-dev/latchkey/testing/controlplane"
	"github.com/latchkey-dev/latchkey/testing/process"
	"github.com/latchkey-dev/latchkey/testing/tools"
)

func TestEachAlertFiresAndClears(t *testing.T) {
	onlyOn(t, !inDeckhouse)
	require.Contains(t, output(t, tools.Path("promtool"), "test", "rules", filepath.Join(tools.Root(), "testing", "e2e", "alerts.test.yaml")), "SUCCESS")
}

// anyCRD is a stand-in for a CRD that Latchkey only writes to.
func (c cluster) anyCRD(group, version, kind, plural, scope string) {
	c.t.Helper()
	c.apply(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[4]s.%[1]s}
spec:
  group: %[1]s
  scope: %[5]s
  names: {kind: %[3]s, plural: %[4]s}
  versions: [{name: %[2]s, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]`,
		group, version, kind, plural, scope)
}

func alertsArriveWithTheirCRD(c cluster) {
	group, kind, plural, scope := "monitoring.coreos.com", "PrometheusRule", "prometheusrules", "Namespaced"
	if inDeckhouse {
		group, kind, plural, scope = "deckhouse.io", "CustomPrometheusRules", "customprometheusrules", "Cluster"
	}
	c.anyCRD(group, "v1", kind, plural, scope)
	c.anyCRD("monitoring.coreos.com", "v1", "PodMonitor", "podmonitors", "Namespaced")
	c.eventually("the alerts", func() bool {
		first, _ := c.Kubectl(c.t.Context(), "", "get", plural, "latchkey", "-n", home, "-o=jsonpath={.spec.groups[0].rules[0].alert}")
		return first == "LatchkeyRenewalOverdue"
	})
}

// Helm refuses to upgrade a release that has an object of a kind which is no longer served.
func alertsGoWithTheirCRD(c cluster) {
	whileUp, whileDown := "podmonitors.monitoring.coreos.com", "prometheusrules.monitoring.coreos.com"
	if inDeckhouse {
		whileUp, whileDown = "grafanadashboarddefinitions.deckhouse.io", "customprometheusrules.deckhouse.io"
		c.anyCRD("deckhouse.io", "v1", "GrafanaDashboardDefinition", "grafanadashboarddefinitions", "Cluster")
	}
	c.eventually(whileUp, func() bool {
		_, err := c.Kubectl(c.t.Context(), "", "get", "-n", home, whileUp, "latchkey")
		return err == nil
	})
	c.kubectl("delete", "crd", whileUp)
	c.awaitHelm()

	c.stop()
	c.kubectl("delete", "crd", whileDown)
	c.start("")
	c.awaitHelm()
}

func dashboardHasData(c cluster) {
	dir, address := c.t.TempDir(), process.FreeAddress()
	config := fmt.Sprintf("scrape_configs: [{job_name: latchkey, scrape_interval: 1s, metrics_path: /metrics/hooks, static_configs: [{targets: [%q]}]}]", c.latchkey.Address)
	require.NoError(c.t, os.WriteFile(filepath.Join(dir, "config"), []byte(config), 0o600))
	prometheus, err := process.Start(filepath.Join(dir, "log"), nil, tools.Path("prometheus"),
		"--config.file="+filepath.Join(dir, "config"), "--storage.tsdb.path="+dir, "--web.listen-address="+address)
	require.NoError(c.t, err)
	defer func() { _ = prometheus.Stop(syscall.SIGKILL) }()

	dashboard, err := os.ReadFile(filepath.Join(tools.Root(), "monitoring", "dashboard.json"))
	require.NoError(c.t, err)
	queries := gjson.GetBytes(dashboard, "panels.#.targets.#.expr|@flatten").Array()
	require.NotEmpty(c.t, queries)
	for _, query := range queries {
		c.eventually("data for "+query.Str, func() bool {
			answer, _ := controlplane.Fetch(c.t.Context(), http.DefaultClient, "http://"+address+"/api/v1/query?query="+url.QueryEscape(query.Str))
			// No gateway runs here. The cluster test checks that its pods serve these series.
			if strings.Contains(query.Str, "latchkey_gateway_") {
				return gjson.Get(answer, "status").Str == "success"
			}
			return gjson.Get(answer, "data.result.#").Int() > 0
		})
	}
}
