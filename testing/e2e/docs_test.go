package e2e

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/latchkey-dev/latchkey/internal/capability/builtin"
	"github.com/latchkey-dev/latchkey/internal/kube/platform"
	"github.com/latchkey-dev/latchkey/internal/settings/schema"
	"github.com/latchkey-dev/latchkey/testing/manual"
	"github.com/latchkey-dev/latchkey/testing/tools"
)

// The README's own commands are what CI runs.
var (
	ranByCI = regexp.MustCompile(`(?m)^make (demo|test|cluster-test)\b.*$`)
	// A page may use what those before it made. Uninstalling comes last.
	readingOrder = strings.Fields("node-tokens workload-tokens cluster-access access gateway remote-access invitations registrations credentials cli runbook security install")
)

// These pages install Latchkey in ways of their own, or need issuers, and so have tests of their own.
const deckhousePage, helmPage, loginsPage = "docs/deckhouse.md", "docs/helm.md", "docs/logins.md"

// preamble has builds run in the repository and for one architecture, and lets Helm use a registry without TLS.
const preamble = `make() { command make -C "$ROOT" ARCHS=` + runtime.GOARCH + ` "$@"; }
go() { command go -C "$ROOT" "$@"; }
helm() { case $* in *oci://*) command helm "$@" --plain-http ;; *) command helm "$@" ;; esac; }
`

// shell returns a way to run the manual's commands in a folder of their own.
func (c cluster) shell(registry string) func(script string) {
	t := c.t
	dir := t.TempDir()
	for _, name := range []string{"crds", "deploy", "examples"} {
		require.NoError(t, os.CopyFS(filepath.Join(dir, name), os.DirFS(filepath.Join(tools.Root(), name))))
	}
	require.NoError(t, os.Symlink(c.Kubeconfig, filepath.Join(dir, "edge.kubeconfig")))
	config, err := clientcmd.LoadFromFile(c.Kubeconfig)
	require.NoError(t, err)
	config.Contexts["edge"] = config.Contexts[config.CurrentContext]
	own := filepath.Join(dir, "own.kubeconfig")
	require.NoError(t, clientcmd.WriteToFile(*config, own))
	return func(script string) {
		cmd := exec.CommandContext(t.Context(), "bash", "-euo", "pipefail", "-c", preamble+ranByCI.ReplaceAllString(script, ""))
		path := strings.Join([]string{dir, filepath.Dir(program("latchkey")), filepath.Dir(tools.Path("kubectl")), os.Getenv("PATH")}, ":")
		cmd.Dir = dir
		cmd.Env = append(os.Environ(), "KUBECONFIG="+own, "KUBECACHEDIR="+dir, "PATH="+path, "GOBIN="+dir, "ROOT="+tools.Root(), "REGISTRY="+registry,
			"HELM_CACHE_HOME="+dir, "HELM_CONFIG_HOME="+dir, "DOCKER_CONFIG="+dir)
		said, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s\n%s", script, said)
	}
}

// TestTheManual runs every command of the docs as written, and with them every example.
func TestTheManual(t *testing.T) {
	onlyOn(t, !inDeckhouse)
	c := newFullCluster(t)
	c.namespaces("fleet", "argocd")
	c.kubectl("create", "configmap", "argocd-cm", "-n", "argocd")
	c.start("")
	registry, stop := newRegistry()
	defer stop()
	run := c.shell(registry)

	pages, err := fs.Glob(os.DirFS(tools.Root()), "docs/*.md")
	require.NoError(t, err)
	pages = slices.DeleteFunc(pages, func(page string) bool { return page == deckhousePage || page == helmPage || page == loginsPage })
	position := func(page string) int {
		return slices.Index(readingOrder, strings.TrimSuffix(filepath.Base(page), ".md"))
	}
	slices.SortStableFunc(pages, func(a, b string) int { return position(a) - position(b) })
	for _, page := range append([]string{"README.md"}, pages...) {
		for _, block := range manual.Blocks(t, page, "") {
			switch code := block.Code; {
			case block.Language == "sh":
				run(code)
				if strings.Contains(code, "delete deployment latchkey") {
					// There is no kubelet to end the pod.
					c.stop()
				}
			case strings.HasPrefix(code, "apiVersion"):
				require.NoError(t, c.Apply(t.Context(), code))
			default:
				_, err := schema.Clean([]byte(code), builtin.List.Rules(platform.Standalone(home)))
				require.NoError(t, err, code)
			}
		}
	}
	c.requireUninstalled()
}

func (c cluster) requireUninstalled() {
	c.t.Helper()
	for name := range strings.FieldsSeq(c.kubectl("get", "namespaces,crds,clusterroles,clusterrolebindings,validatingadmissionpolicies", "-o=name")) {
		// A renewer leaves the last of its own rights to the garbage collector, and this cluster has none.
		if !strings.Contains(name, "latchkey:renewer:") {
			require.NotContains(c.t, name, "latchkey")
		}
	}
	require.Empty(c.t, c.labelled("latchkey.dev/credential"))
}

func TestTheManualForDeckhouse(t *testing.T) {
	onlyOn(t, inDeckhouse)
	c := newFullCluster(t)
	c.nodeGroup("worker", "")
	registry, stop := newRegistry()
	defer stop()
	c.apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: addon-operator, namespace: d8-system}, data: {latchkeyEnabled: "false"}}`)
	c.launch("")
	c.serveModules(registry + "/modules")

	run := c.shell(registry)
	for _, block := range manual.Blocks(t, deckhousePage, "") {
		run(block.Code)
		if strings.Contains(block.Code, "apply -f examples/deckhouse-config.yaml") {
			c.awaitTicks("admission", 1)
			c.readyAccess("ci", editApps)
			c.eventually("a join token", func() bool { return c.logsIn(token(c.secret(home, "join-worker"))) })
		}
	}
	c.requireUninstalled()
	require.Empty(t, c.kubectl("get", "modulesources,moduleconfigs,modulereleases", "-o=name"))
}
