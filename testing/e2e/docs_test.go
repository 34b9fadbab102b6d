package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/latchkey-dev/latchkey/internal/schema"
	"github.com/latchkey-dev/latchkey/testing/tools"
)

var codeBlock = regexp.MustCompile("(?s)```(sh|yaml)\n(.*?)```")

// The README's own two commands are what CI runs.
var (
	ranByCI = regexp.MustCompile(`(?m)^make (demo|test)\b.*$`)
	// A page may use what those before it made. Uninstalling comes last.
	readingOrder = strings.Fields("node-tokens workload-tokens cluster-access remote-access invitations registrations credentials cli runbook security install")
)

// TestTheManual runs every command of the docs as written, and with them every example.
func TestTheManual(t *testing.T) {
	onlyOn(t, !deckhouse)
	c := newFullCluster(t)
	c.kubectl("create", "namespace", "fleet")
	c.anyCRD("deckhouse.io", "v1alpha1", "ModuleSource", "modulesources", "Cluster")
	c.anyCRD("deckhouse.io", "v1alpha1", "ModuleConfig", "moduleconfigs", "Cluster")
	c.start("")
	registry, stop := newRegistry()
	defer stop()

	dir := t.TempDir()
	for _, name := range []string{"crds", "deploy", "examples"} {
		require.NoError(t, os.CopyFS(filepath.Join(dir, name), os.DirFS(filepath.Join(tools.Root(), name))))
	}
	require.NoError(t, os.Symlink(c.Kubeconfig, filepath.Join(dir, "edge.kubeconfig")))
	run := func(script string) {
		// Builds run in the repository, and for one architecture.
		preamble := `make() { command make -C "$ROOT" ARCHS=` + runtime.GOARCH + ` "$@"; }; go() { command go -C "$ROOT" "$@"; }` + "\n"
		cmd := exec.CommandContext(t.Context(), "bash", "-euo", "pipefail", "-c", preamble+ranByCI.ReplaceAllString(script, ""))
		path := strings.Join([]string{dir, filepath.Dir(program("latchkey")), filepath.Dir(tools.Path("kubectl")), os.Getenv("PATH")}, ":")
		cmd.Dir = dir
		cmd.Env = append(os.Environ(), "KUBECONFIG="+c.Kubeconfig, "KUBECACHEDIR="+dir, "PATH="+path, "GOBIN="+dir, "ROOT="+tools.Root(), "REGISTRY="+registry)
		said, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s\n%s", script, said)
	}

	pages, err := filepath.Glob(filepath.Join(tools.Root(), "docs", "*.md"))
	require.NoError(t, err)
	position := func(page string) int {
		return slices.Index(readingOrder, strings.TrimSuffix(filepath.Base(page), ".md"))
	}
	slices.SortStableFunc(pages, func(a, b string) int { return position(a) - position(b) })
	for _, page := range append([]string{filepath.Join(tools.Root(), "README.md")}, pages...) {
		text, err := os.ReadFile(page)
		require.NoError(t, err)
		for _, block := range codeBlock.FindAllStringSubmatch(string(text), -1) {
			switch code := block[2]; {
			case block[1] == "sh":
				run(code)
				if strings.Contains(code, "delete deployment latchkey") {
					// There is no kubelet to end the pod.
					c.stop()
				}
			case strings.HasPrefix(code, "apiVersion"):
				require.NoError(t, c.Apply(t.Context(), code))
			default:
				_, err := schema.Check([]byte(code))
				require.NoError(t, err, code)
			}
		}
	}
	require.NotContains(t, c.kubectl("get", "namespaces,clusterroles,clusterrolebindings,validatingadmissionpolicies", "-o=name"), "d8:latchkey")
	require.Empty(t, c.labelled("latchkey.dev/credential"))
}
