package cluster

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/yaml"

	"github.com/latchkey-dev/latchkey/testing/process"
	"github.com/latchkey-dev/latchkey/testing/tools"
)

// cluster is the control plane, as one test or subtest sees it.
type cluster struct {
	t   *testing.T
	dir string
}

const (
	// network is the test's own, in which the control plane is .1, and machine N is .1N.
	network = "192.0.2"
	// patience is how long a condition may take on a busy machine. It is no speed target.
	patience = 4 * time.Minute
)

// With kubernetesVersion given, kubeadm looks up no release. The kubelet's settings keep it from changing the host.
const kubeadmConfig = `
apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
localAPIEndpoint: {advertiseAddress: ` + network + `.1, bindPort: 443}
nodeRegistration: {name: control-plane, criSocket: "unix:///none"}
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: %s
encryptionAlgorithm: ECDSA-P256
etcd: {external: {endpoints: ["http://127.0.0.1:2379"]}}
---
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
cgroupDriver: cgroupfs
failSwapOn: false
oomScoreAdj: 0
maxOpenFiles: 1024
makeIPTablesUtilChains: false
volumePluginDir: /var/lib/volume-plugins
imageGCHighThresholdPercent: 100
evictionHard: {nodefs.available: "0%%"}
`

// newCluster has kubeadm set up a control plane, and runs its programs as processes and not as pods.
func newCluster(t *testing.T) cluster {
	c := cluster{t, os.Getenv(envDir)}
	// There is no kube-proxy, so the API server itself has the address of the Service kubernetes.
	// A bridge with no MAC address of its own takes a port's, and would cut the others off when that machine goes.
	c.sh(`ip link set lo up && ip address add 10.96.0.1 dev lo && echo 1 >/proc/sys/net/ipv4/ip_forward &&
		ip link add lan address 02:00:00:00:00:01 up type bridge && ip address add %s.1/24 dev lan`, network)

	version := c.sh("kubeadm version -o short | grep -o '^v[0-9.]*'")
	require.NoError(t, os.WriteFile(c.file("kubeadm.yaml"), fmt.Appendf(nil, kubeadmConfig, version), 0o600))
	phases := func(names ...string) {
		for _, name := range names {
			c.sh("kubeadm init phase %s --rootfs %s --config /kubeadm.yaml", name, c.dir)
		}
	}
	phases("certs all", "kubeconfig all", "control-plane all")
	c.start("etcd", "--data-dir="+c.file("etcd"), "--unsafe-no-fsync", "--listen-client-urls=http://127.0.0.1:2379", "--advertise-client-urls=http://127.0.0.1:2379")
	c.startStaticPod("kube-apiserver")
	c.eventually("kubectl get --raw /readyz")
	c.startStaticPod("kube-controller-manager", "--leader-elect=false", "--flex-volume-plugin-dir="+c.file("volume-plugins"))
	c.startStaticPod("kube-scheduler", "--leader-elect=false")
	// kubeadm 1.31 wants to annotate the control plane's Node.
	c.apply("{apiVersion: v1, kind: Node, metadata: {name: control-plane, labels: {kubernetes.io/hostname: control-plane}}}")
	phases("upload-config all", "bootstrap-token")
	c.sh("kubectl delete node control-plane")
	return c
}

func (c cluster) step(name string, test func(cluster)) {
	c.together(map[string]func(cluster){name: test})
}

// together runs steps side by side, since each spends most of its time waiting.
func (c cluster) together(steps map[string]func(cluster)) {
	var running sync.WaitGroup
	for name, test := range steps {
		running.Go(func() { c.t.Run(name, func(t *testing.T) { test(cluster{t, c.dir}) }) })
	}
	if running.Wait(); c.t.Failed() {
		state, _ := c.try(`kubectl get nodes,pods,csr -A; kubectl events -A --types=Warning
			kubectl -n latchkey logs -l 'app.kubernetes.io/name in (latchkey, latchkey-gateway)' --tail=20`)
		c.t.Fatalf("each step builds on those before\n%s", state)
	}
}

func (c cluster) file(name string) string { return filepath.Join(c.dir, name) }

func (c cluster) start(program string, args ...string) {
	started, err := process.Start(c.file(program+".log"), nil, tools.Path(program), args...)
	require.NoError(c.t, err)
	c.t.Cleanup(func() { _ = started.Stop(syscall.SIGKILL) })
}

func (c cluster) startStaticPod(name string, flags ...string) {
	manifest, err := os.ReadFile(c.file("etc/kubernetes/manifests/" + name + ".yaml"))
	require.NoError(c.t, err)
	var pod corev1.Pod
	require.NoError(c.t, yaml.Unmarshal([]byte(strings.ReplaceAll(string(manifest), "=/etc/", "="+c.file("etc")+"/")), &pod))
	c.start(name, append(pod.Spec.Containers[0].Command[1:], flags...)...)
}

func path(first ...string) string {
	return "PATH=" + strings.Join(append(first, filepath.Dir(tools.Path("kubectl")), "/usr/sbin:/usr/bin:/sbin:/bin"), ":")
}

// try runs a script in the repository's root, as the cluster's administrator.
func (c cluster) try(script string) (string, error) {
	ctx, cancel := context.WithTimeout(c.t.Context(), patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, "bash", "-euo", "pipefail", "-c", script)
	cmd.Dir, cmd.WaitDelay = tools.Root(), time.Second
	cmd.Env = []string{path(filepath.Join(tools.Root(), "bin")), "HOME=" + c.dir, "KUBECONFIG=" + c.file("etc/kubernetes/super-admin.conf")}
	output, err := cmd.CombinedOutput()
	return strings.TrimSpace(string(output)), err
}

func (c cluster) sh(format string, args ...any) string {
	c.t.Helper()
	script := fmt.Sprintf(format, args...)
	output, err := c.try(script)
	require.NoError(c.t, err, "%s\n%s", script, output)
	return output
}

func (c cluster) apply(manifest string) {
	c.t.Helper()
	c.sh("kubectl apply -f - <<'END'\n---\n%s\nEND", manifest)
}

// eventually repeats a script until it succeeds.
func (c cluster) eventually(format string, args ...any) {
	c.t.Helper()
	script, output := fmt.Sprintf(format, args...), ""
	err := wait.PollUntilContextTimeout(c.t.Context(), 300*time.Millisecond, patience, true, func(context.Context) (done bool, err error) {
		output, err = c.try(script)
		return err == nil, nil
	})
	require.NoError(c.t, err, "%s\n%s", script, output)
}
