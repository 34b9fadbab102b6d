package join

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/latchkey-dev/latchkey/internal/kube/cluster"
	"github.com/latchkey-dev/latchkey/internal/kube/secret"
	"github.com/latchkey-dev/latchkey/testing/pki"
)

const token = "abcdef.0123456789abcdef"

func render(t *testing.T, server string, node Node) map[string][]byte {
	t.Helper()
	var pem []byte
	for _, name := range []string{"old", "new"} {
		authority, err := pki.NewAuthority(name)
		require.NoError(t, err)
		pem = append(pem, authority.Cert...)
	}
	bundle, err := cluster.ParseBundle(string(pem))
	require.NoError(t, err)
	format := Format{Endpoint: cluster.Endpoint{Server: server, CA: bundle}, Node: node, Signed: func(context.Context, secret.Value) bool { return true }}
	data, err := format.Render(t.Context(), secret.New(token))
	require.NoError(t, err)
	return data
}

func TestTheJoinConfigurationHasWhatAKubeletMaySet(t *testing.T) {
	node, err := Node{
		Labels: map[string]string{
			"tier": "web", "node.kubernetes.io/pool": "a", "topology.kubernetes.io/zone": "z", "notkubernetes.io/x": "y",
			"node-role.kubernetes.io/web": "", "kubernetes.io/role": "web", "node-restriction.kubernetes.io/x": "y", "a.k8s.io/b": "c",
		},
		Taints: []corev1.Taint{{Key: "gpu", Value: "true", Effect: corev1.TaintEffectNoSchedule}},
	}.ForKubelet()
	require.NoError(t, err)
	data := render(t, "https://[2001:db8::1]", node)

	hashes := strings.Split(string(data[KeyCAHash]), ",")
	require.Len(t, hashes, 2)
	require.YAMLEq(t, `
apiVersion: kubeadm.k8s.io/v1beta4
kind: JoinConfiguration
discovery:
  bootstrapToken: {token: `+token+`, apiServerEndpoint: "[2001:db8::1]:443", caCertHashes: ["`+hashes[0]+`", "`+hashes[1]+`"]}
nodeRegistration:
  kubeletExtraArgs: [{name: node-labels, value: "node.kubernetes.io/pool=a,notkubernetes.io/x=y,tier=web,topology.kubernetes.io/zone=z"}]
  taints: [{key: gpu, value: "true", effect: NoSchedule}]
`, string(data[KeyKubeadm]))
}

// run runs a script whose kubeadm and curl only print their arguments, and returns the configuration that kubeadm got.
func run(t *testing.T, script []byte, args ...string) (config, said string, err error) {
	t.Helper()
	bin, temp := t.TempDir(), t.TempDir()
	for name, body := range map[string]string{"kubeadm": `stat -c %a "${3%/*}" >&2; cat "$3"`, "curl": ""} {
		require.NoError(t, os.WriteFile(filepath.Join(bin, name), []byte("#!/bin/sh\necho \"$@\" >&2\n"+body), 0o700))
	}
	cmd := exec.CommandContext(t.Context(), "sh", append([]string{"-s", "--"}, args...)...)
	var stderr strings.Builder
	cmd.Dir, cmd.Stdin, cmd.Stderr, cmd.Env = bin, bytes.NewReader(script), &stderr, []string{"PATH=" + bin + ":/usr/bin:/bin", "TMPDIR=" + temp}
	stdout, err := cmd.Output()

	left, readErr := os.ReadDir(temp)
	require.NoError(t, readErr)
	require.Empty(t, left)
	require.NotContains(t, stderr.String(), token)
	return regexp.MustCompile(temp+"/[^/]+").ReplaceAllString(string(stdout), "DIR"), stderr.String(), err
}

func TestTheScriptKeepsTextAsTextAndTheTokenOutOfArguments(t *testing.T) {
	const server, odd = "https://example.invalid/$(exit)/`exit`/'", `unix:///a b/'$(exit)": #`
	data := render(t, server, Node{
		Labels: map[string]string{"a": "b"}, Taints: []corev1.Taint{{Key: "c", Value: "true", Effect: "NoSchedule"}},
		Annotations: map[string]string{"d": "'\nLATCHKEY_EOF\nexit 1"},
	})
	script := WithArguments(data[KeyScript], []string{"--cri-socket", odd, "--node-name=baked"})
	config, said, err := run(t, script, "--dry-run", "--node-name", "Web-1", "--node-ip=::1", "--v", "2",
		"--kubelet-arg", "--eviction-hard=memory.available<5%,a=b", "--kubelet-arg=fail-swap-on", "--patches", ".")
	require.NoError(t, err, said)

	require.Contains(t, said, server+"/api/v1/nodes/web-1")
	require.Regexp(t, `join --config \S+ --dry-run --v 2\n`, said)
	require.Contains(t, said, "700\n")
	require.YAMLEq(t, `
apiVersion: kubeadm.k8s.io/v1beta4
kind: JoinConfiguration
discovery: {file: {kubeConfigPath: DIR/kubeconfig}}
patches: {directory: .}
nodeRegistration:
  name: web-1
  criSocket: `+strconv.Quote(odd)+`
  taints: [{key: c, value: "true", effect: NoSchedule}]
  kubeletExtraArgs:
    - {name: node-labels, value: a=b}
    - {name: node-ip, value: "::1"}
    - {name: eviction-hard, value: "memory.available<5%,a=b"}
    - {name: fail-swap-on, value: "true"}`, config)
}

func TestTheScriptNamesAMistakeBeforeItRunsAnything(t *testing.T) {
	script := render(t, "https://example.invalid", Node{})[KeyScript]
	for argument, saying := range map[string]string{
		"--node-ip":                                "--node-ip needs a value",
		"--node-name=":                             "--node-name needs a value",
		"--node-name=a/b":                          "cannot be a Node's name",
		"--cri-socket=a\nb: c":                     "on one line",
		"--kubelet-arg=a=$(b)":                     "use --patches",
		"--kubelet-arg=a=b --c":                    "use --patches",
		"--kubelet-arg=register-with-taints=a=b:c": "would replace the group's taints",
		"--patches=missing":                        "is no directory",
		"--control-plane":                          "for worker nodes",
	} {
		_, said, err := run(t, script, argument)
		require.Error(t, err, argument)
		require.Regexp(t, "^join.sh: .*"+saying+".*\n$", said)
	}
}

func TestTheCloudInitFormLeavesRoomInEC2sUserData(t *testing.T) {
	config, err := CloudConfig(render(t, "https://example.invalid", Node{})[KeyScript], nil, nil)
	require.NoError(t, err)
	require.Less(t, len(config), 11<<10, "the limit there is 16 KiB")
}

func TestCloudInitRunsTheScriptRemovesItAndKeepsItsStatus(t *testing.T) {
	for _, interpreter := range []string{"#!/bin/sh", "#!/usr/bin/env bash"} {
		encoded, err := CloudConfig([]byte(interpreter+"\necho \"$@\"; exit 3\n"), []string{"a b"}, map[string][]byte{"kubeletconfiguration.yaml": []byte("a")})
		require.NoError(t, err)
		file := filepath.Join(t.TempDir(), "join.sh")
		var config cloudConfig
		require.NoError(t, yaml.UnmarshalStrict(bytes.ReplaceAll(encoded, []byte(scriptPath), []byte(file)), &config))
		require.Equal(t, cloudFile{patchesPath + "/kubeletconfiguration.yaml", "0600", "b64", "YQ=="}, config.WriteFiles[1])
		require.NoError(t, os.WriteFile(file, []byte(config.WriteFiles[0].Content), 0o600))

		output, err := exec.CommandContext(t.Context(), config.RunCmd[0][0], config.RunCmd[0][1:]...).Output()
		require.EqualError(t, err, "exit status 3")
		require.Equal(t, "--patches="+patchesPath+" a b\n", string(output))
		require.NoFileExists(t, file)
	}
}
