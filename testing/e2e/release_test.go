package e2e

import (
	"archive/tar"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/crane"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/latchkey-dev/latchkey/testing/controlplane"
	"github.com/latchkey-dev/latchkey/testing/tools"
)

func newRegistry() (address string, stop func()) {
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	return server.Listener.Addr().String(), server.Close
}

// unpack is as strict as Deckhouse: it makes no directory that the archive has not listed.
func unpack(image v1.Image, dir string) error {
	layers, err := image.Layers()
	if err != nil {
		return err
	}
	content, err := layers[0].Uncompressed()
	if err := errors.Join(err, os.MkdirAll(dir, 0o700)); err != nil {
		return err
	}
	defer content.Close()
	for archive := tar.NewReader(content); ; {
		header, err := archive.Next()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
		case strings.Contains(header.Name, "..") || strings.HasPrefix(header.Name, "./"):
			err = fmt.Errorf("the name %s would be refused", header.Name)
		case header.Typeflag == tar.TypeDir:
			err = os.Mkdir(filepath.Join(dir, header.Name), 0o700)
		default:
			file, readErr := io.ReadAll(archive)
			err = errors.Join(readErr, os.WriteFile(filepath.Join(dir, header.Name), file, fs.FileMode(header.Mode)&0o700))
		}
		if err != nil {
			return err
		}
	}
}

func pull(reference, dir string) error {
	image, err := crane.Pull(reference)
	if err != nil {
		return err
	}
	return unpack(image, dir)
}

// bundleDir is where deckhouseHost unpacked the module, and gatewayDir its gateway's image.
var bundleDir, gatewayDir string

// pullGateway finds the image as a node of Deckhouse does: in the module's repository, by the bundle's digest.
func pullGateway(module string) error {
	var digests struct{ Gateway string }
	content, err := os.ReadFile(filepath.Join(bundleDir, "images_digests.json"))
	if err := errors.Join(err, json.Unmarshal(content, &digests)); err != nil {
		return err
	}
	return pull(module+"@"+digests.Gateway, gatewayDir)
}

// deckhouseHost publishes the module, and fetches it as Deckhouse does: the
// catalog names the module, and the channel names the version.
func deckhouseHost(ctx context.Context, dir string) (none controlplane.Host, err error) {
	address, stop := newRegistry()
	defer stop()
	repo, modules := address+"/modules", filepath.Join(dir, "modules")
	if err := tools.Run(ctx, "make", "addon-operator", "publish", "REPO="+repo, "VERSION=v1.2.3"); err != nil {
		return none, err
	}
	catalog, err := crane.ListTags(repo)
	if err != nil {
		return none, err
	}
	module := repo + "/" + catalog[0]
	if err := pull(module+"/release:stable", dir); err != nil {
		return none, err
	}
	var release struct{ Version string }
	content, err := os.ReadFile(filepath.Join(dir, "version.json"))
	if err := errors.Join(err, json.Unmarshal(content, &release)); err != nil {
		return none, err
	}
	bundleDir, gatewayDir = filepath.Join(modules, "900-"+catalog[0]), filepath.Join(dir, "gateway")
	if err := errors.Join(pull(module+"/release:"+release.Version, dir), pull(module+":"+release.Version, bundleDir), pullGateway(module)); err != nil {
		return none, err
	}
	return hostOf(modules)
}

// hostOf runs a folder of modules with the addon-operator that Deckhouse pins.
func hostOf(modules string) (controlplane.Host, error) {
	enabled := os.WriteFile(filepath.Join(modules, "values.yaml"), []byte("latchkeyEnabled: true\n"), 0o600)
	return controlplane.AddonOperator(filepath.Join(tools.Root(), "dist", "addon-operator"), modules), enabled
}

func onlyOn(t *testing.T, isHost bool) {
	t.Helper()
	if !isHost {
		t.Skip("this is for the other host")
	}
	t.Parallel()
}

func output(t *testing.T, program string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir, cmd.Env = t.TempDir(), []string{"HOME=" + t.TempDir(), "TMPDIR=" + t.TempDir()}
	text, err := cmd.CombinedOutput()
	require.NoError(t, err, string(text))
	return string(text)
}

func TestTheBundle(t *testing.T) {
	onlyOn(t, inDeckhouse)
	require.NoError(t, filepath.WalkDir(bundleDir, func(path string, _ fs.DirEntry, err error) error {
		require.NotEqual(t, ".go", filepath.Ext(path))
		require.NotEqual(t, "crds", filepath.Base(path), "Deckhouse would install these before their admission policies")
		return err
	}))
	for _, file := range []string{"module.yaml", "Chart.yaml", "openapi/config-values.yaml", "docs/README.md", "docs/settings.md"} {
		require.FileExists(t, filepath.Join(bundleDir, file))
	}
	hooks := filepath.Join(bundleDir, "hooks", "latchkey-hooks")
	require.Contains(t, output(t, hooks, "--version"), "v1.2.3")
	require.Regexp(t, `^Found \d+ items:\n0 - discovery\n`, output(t, hooks, "hook", "list"))
	require.Contains(t, output(t, filepath.Join(gatewayDir, "latchkey-gateway"), "--version"), "v1.2.3")
}

// withImages tells a copy of the bundle where its gateway's image is, as Deckhouse does: the registry
// becomes a default in the schema of the module's values, and images_digests.json a global value.
func withImages(t *testing.T) (_ controlplane.Host, image string) {
	modules := t.TempDir()
	module := filepath.Join(modules, filepath.Base(bundleDir))
	require.NoError(t, os.CopyFS(module, os.DirFS(bundleDir)))
	copied, hostErr := hostOf(modules)
	schema, schemaErr := os.ReadFile(filepath.Join(module, "openapi", "values.yaml"))
	digests, digestsErr := os.ReadFile(filepath.Join(module, "images_digests.json"))
	require.NoError(t, errors.Join(hostErr, schemaErr, digestsErr))
	schema = append(schema, `  registry: {type: object, default: {}, properties: {
    base: {type: string, default: registry.invalid/modules}, dockercfg: {type: string, default: e30=}}}`...)
	values := fmt.Appendf(nil, "latchkeyEnabled: true\nglobal: {modulesImages: {digests: {latchkey: %s}}}", digests)
	require.NoError(t, os.WriteFile(filepath.Join(module, "openapi", "values.yaml"), schema, 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(modules, "values.yaml"), values, 0o600))
	return copied, "registry.invalid/modules/latchkey@" + gjson.GetBytes(digests, "gateway").Str
}

func TestDeckhousesHelmEngineInstallsAndUpgrades(t *testing.T) {
	onlyOn(t, inDeckhouse)
	c := newCluster(t, controlplane.Options{})
	require.NoError(t, c.AddClusterInfo(t.Context()))
	c.installCRD("deckhouse-nodegroups.yaml")
	nelm, image := withImages(t)
	nelm.Env = []string{"USE_NELM=true"}
	var err error
	c.latchkey, err = nelm.Start(t.Context(), c.Plane, "")
	require.NoError(t, err)
	c.awaitServing()
	require.True(t, c.logsIn(token(c.joinSecret("worker", ""))))

	c.configure("{nodeTokens: {approval: Always}, gateway: {enabled: true, url: 'https://127.0.0.1:1'}}")
	c.kubectl("wait", "--for=create", "clusterrolebinding/d8:latchkey:node-approval", "--timeout="+patience.String())
	c.kubectl("wait", "--for=create", "-n", home, "deployment/latchkey-gateway", "--timeout="+patience.String())
	require.Equal(t, image, c.kubectl("get", "-n", home, "deployment/latchkey-gateway", "-o=jsonpath={..image}"))
	require.Equal(t, "{}", string(c.secret(home, "latchkey-registry").Data[corev1.DockerConfigJsonKey]))
	c.secret(host.OperatorNamespace, "sh.helm.release.v1.latchkey.v2")
	log, err := os.ReadFile(c.latchkey.Log)
	require.NoError(t, err)
	require.True(t, strings.Contains(string(log), `nelm`))

	c.configure("{}")
	c.kubectl("wait", "--for=delete", "clusterrolebinding/d8:latchkey:node-approval", "--timeout="+patience.String())
	c.kubectl("wait", "--for=delete", "-n", home, "deployment/latchkey-gateway", "--timeout="+patience.String())
	alertsArriveWithTheirCRD(c)
	c.kubectl("delete", "crd/customprometheusrules.deckhouse.io")
	c.awaitHelm()
}

func TestTheImageIsReproducibleAndItsProgramRuns(t *testing.T) {
	onlyOn(t, !inDeckhouse)
	address, stop := newRegistry()
	defer stop()
	// The other architecture differs only in GOARCH, and would double the build.
	build := []string{"image", "VERSION=v1.2.3", "ARCHS=" + runtime.GOARCH}
	require.NoError(t, tools.Run(t.Context(), "make", build...))
	require.NoError(t, tools.Run(t.Context(), "make", append(build, "IMAGE="+address+"/latchkey")...))

	saved, err := crane.Load(filepath.Join(tools.Root(), "dist", "latchkey-"+runtime.GOARCH+".tar"))
	require.NoError(t, err)
	pushed, err := crane.Pull(address+"/latchkey:v1.2.3", crane.WithPlatform(&v1.Platform{OS: "linux", Architecture: runtime.GOARCH}))
	require.NoError(t, err)
	savedID, savedErr := saved.ConfigName()
	pushedID, pushedErr := pushed.ConfigName()
	require.NoError(t, errors.Join(savedErr, pushedErr))
	require.Equal(t, savedID, pushedID)

	root := t.TempDir()
	require.NoError(t, unpack(pushed, root))
	require.Contains(t, output(t, filepath.Join(root, "latchkey"), "--version"), "v1.2.3")
	require.Contains(t, output(t, filepath.Join(root, "latchkey-gateway"), "--version"), "v1.2.3")
	c := newCluster(t, controlplane.Options{})
	require.NoError(t, c.AddClusterInfo(t.Context()))
	c.latchkey, err = controlplane.Standalone(filepath.Join(root, "latchkey")).Start(t.Context(), c.Plane, "")
	require.NoError(t, err)
	c.awaitServing()
	require.True(t, c.logsIn(token(c.joinSecret("worker", ""))))

	c.step("its pod is allowed in a restricted namespace", func(c cluster) {
		var deployment appsv1.Deployment
		require.NoError(c.t, c.Get(c.t.Context(), client.ObjectKey{Namespace: home, Name: "latchkey"}, &deployment))
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: home, Name: "latchkey"}, Spec: deployment.Spec.Template.Spec}
		require.NoError(c.t, c.Create(c.t.Context(), pod.DeepCopy(), client.DryRunAll))
		pod.Spec.SecurityContext = nil
		require.ErrorContains(c.t, c.Create(c.t.Context(), pod, client.DryRunAll), `violates PodSecurity "restricted`)
		require.NotContains(c.t, c.kubectl("get", "clusterrole/latchkey", "role/latchkey", "-n", home, "-o=jsonpath={.items[*].rules}"), "*")
	})
}

func TestTheAgentsArchiveHasItsProgram(t *testing.T) {
	onlyOn(t, !inDeckhouse)
	platform, dir := runtime.GOOS+"-"+runtime.GOARCH, t.TempDir()
	require.NoError(t, tools.Run(t.Context(), "make", "agent", "VERSION=v1.2.3", "PLATFORMS="+platform))
	require.NoError(t, tools.Run(t.Context(), "tar", "-xzf", "dist/latchkey-agent-"+platform+".tar.gz", "-C", dir))
	require.Contains(t, output(t, filepath.Join(dir, "latchkey-agent"), "--version"), "v1.2.3")
}

func TestEachProgramExplainsItself(t *testing.T) {
	onlyOn(t, !inDeckhouse)
	programs, err := os.ReadDir(filepath.Join(tools.Root(), "cmd"))
	require.NoError(t, err)
	for _, entry := range programs {
		require.Contains(t, output(t, program(entry.Name()), "--help"), "Usage:")
		require.Contains(t, output(t, program(entry.Name()), "--version"), " version ")
	}
}
