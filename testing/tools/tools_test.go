package tools

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"
)

// releases serves programs and checksums laid out as their makers publish them.
func releases(t *testing.T, corrupt string) string {
	t.Helper()
	// One archive stands for all.
	etcd, prometheus := "etcd-v3.6.5-linux-"+runtime.GOARCH, "prometheus-3.5.0.linux-"+runtime.GOARCH
	var archive bytes.Buffer
	zipped := gzip.NewWriter(&archive)
	files := tar.NewWriter(zipped)
	programs := fstest.MapFS{}
	for _, name := range []string{etcd + "/etcd", prometheus + "/prometheus", prometheus + "/promtool", "linux-" + runtime.GOARCH + "/helm"} {
		programs[name] = &fstest.MapFile{Data: []byte(path.Base(name)), Mode: 0o755}
	}
	require.NoError(t, files.AddFS(programs))
	require.NoError(t, files.Close())
	require.NoError(t, zipped.Close())

	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		file := path.Base(r.URL.Path)
		program, isSum := strings.CutSuffix(file, ".sha256")
		body := []byte(program)
		switch {
		case isSum && strings.HasSuffix(program, ".tar.gz"):
			body = fmt.Appendf(nil, "%x", sha256.Sum256(archive.Bytes()))
		case isSum:
			body = fmt.Appendf(nil, "%x", sha256.Sum256(body))
		case file == "SHA256SUMS" || file == "sha256sums.txt":
			body = fmt.Appendf(nil, "%x  other.zip\n%x  %s.tar.gz\n%[2]x  %[4]s.tar.gz\n", sha256.Sum256(nil), sha256.Sum256(archive.Bytes()), etcd, prometheus)
		case corrupt != "" && strings.HasPrefix(file, corrupt):
			body = []byte("corrupt")
		case strings.HasSuffix(file, ".tar.gz"):
			body = archive.Bytes()
		}
		_, _ = w.Write(body)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

// install runs the script with only the programs that it needs, and so no micromamba and no apt.
func install(t *testing.T, server, dir string) (string, error) {
	t.Helper()
	bin := t.TempDir()
	for _, program := range strings.Fields("awk bash curl find gzip install mkdir mktemp rm sed sha256sum tar touch uname") {
		found, err := exec.LookPath(program)
		require.NoError(t, err)
		require.NoError(t, os.Symlink(found, filepath.Join(bin, program)))
	}
	cmd := exec.CommandContext(t.Context(), "/bin/sh", "-c", `./install.sh kubernetes "$0" && ./install.sh prometheus "$0" && ./install.sh helm "$0"`, dir)
	cmd.Env = []string{"PATH=" + bin, "KUBERNETES_RELEASES=" + server, "ETCD_RELEASES=" + server, "PROMETHEUS_RELEASES=" + server, "HELM_RELEASES=" + server}
	output, err := cmd.CombinedOutput()
	return string(output), err
}

func TestWithoutMicromambaTheMakersReleasesAreInstalled(t *testing.T) {
	dir := t.TempDir()
	output, err := install(t, releases(t, ""), dir)
	require.NoError(t, err, output)
	for _, program := range strings.Fields("etcd helm kube-apiserver kube-controller-manager kube-scheduler kubeadm kubectl kubelet prometheus promtool") {
		content, err := os.ReadFile(filepath.Join(dir, "bin", program))
		require.NoError(t, err)
		require.Equal(t, program, string(content))
	}
}

func TestADownloadThatFailsItsChecksumInstallsNothing(t *testing.T) {
	for _, corrupt := range []string{"kubelet", "etcd"} {
		dir := t.TempDir()
		output, err := install(t, releases(t, corrupt), dir)
		require.Error(t, err)
		require.Contains(t, output, "does not match its published checksum")
		require.NoFileExists(t, filepath.Join(dir, "bin", "kube-apiserver"))
	}
}
