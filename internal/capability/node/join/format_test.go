package join

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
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

func TestTheScriptKeepsTextAsTextAndTheTokenOutOfArguments(t *testing.T) {
	data := render(t, "https://example.com/$(exit)/`exit`/'", Node{Labels: map[string]string{"a": "\nLATCHKEY_EOF\nexit 1"}})
	bin, temp := t.TempDir(), t.TempDir()
	kubeadm := "#!/bin/sh\necho \"$@\"\nstat -c %a .\ncat bootstrap-kubeconfig kubeadm-join.yaml\n"
	require.NoError(t, os.WriteFile(filepath.Join(bin, "kubeadm"), []byte(kubeadm), 0o700))

	script := exec.CommandContext(t.Context(), "sh", "-s", "--", "--node-name=a")
	script.Stdin, script.Env = strings.NewReader(string(data[KeyScript])), []string{"PATH=" + bin + ":/usr/bin:/bin", "TMPDIR=" + temp}
	output, err := script.Output()
	require.NoError(t, err)

	require.Equal(t, "join --config kubeadm-join.yaml --node-name=a\n700\n"+string(data[KeyKubeconfig])+string(data[KeyKubeadm]), string(output))
	left, err := os.ReadDir(temp)
	require.NoError(t, err)
	require.Empty(t, left)
}

func TestCloudInitRunsAScriptWithItsOwnInterpreter(t *testing.T) {
	for first, run := range map[string]string{"#!/bin/sh": "/bin/sh", "#!/usr/bin/env bash": "/usr/bin/env bash"} {
		encoded, err := CloudConfig([]byte(first + "\ntrue\n"))
		require.NoError(t, err)
		var config cloudConfig
		require.NoError(t, yaml.UnmarshalStrict(encoded, &config))
		require.Equal(t, run+" "+config.WriteFiles[0].Path, strings.Join(config.RunCmd[0], " "))
	}
}
