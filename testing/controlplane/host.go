package controlplane

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/latchkey-dev/latchkey/testing/process"
	"github.com/latchkey-dev/latchkey/testing/tools"
)

// Host is a way to run the module.
type Host struct {
	// OperatorNamespace has the settings and the Helm release.
	OperatorNamespace string
	// Flags and Env are added to the program's own.
	Flags, Env []string
	// Server, if set, is the URL of a proxy that the standalone host goes through.
	Server string
	// Manifests is the folder from which the standalone host gets its rights. If empty, it has them already.
	Manifests string

	program string
	// modules is set for addon-operator.
	modules string
}

// Standalone is `latchkey run`, with a token of the ServiceAccount in deploy/.
func Standalone(program string, flags ...string) Host {
	return Host{OperatorNamespace: "latchkey", Flags: flags, Manifests: filepath.Join(tools.Root(), "deploy"), program: program}
}

// DeckhouseUser is who Deckhouse's controller is, and so every module's hooks.
const DeckhouseUser = "system:serviceaccount:d8-system:deckhouse"

// AddonOperator is an unmodified addon-operator as an administrator, as in Deckhouse.
func AddonOperator(program, modules string) Host {
	return Host{OperatorNamespace: "d8-system", Flags: []string{"--log-level=debug"}, program: program, modules: modules}
}

// Configure sets one key of addon-operator's ConfigMap.
func (h Host) Configure(ctx context.Context, p *Plane, key, value string) error {
	_, err := p.Kubectl(ctx, "", "patch", "configmap/addon-operator", "-n", h.OperatorNamespace, "-p", fmt.Sprintf(`{"data": {%q: %q}}`, key, value))
	return err
}

// Start runs the module. Empty settings leave the cluster's as they are.
func (h Host) Start(ctx context.Context, p *Plane, settings string) (*Latchkey, error) {
	l := &Latchkey{Address: process.FreeAddress(), Log: p.file("latchkey.log"), TempDir: p.file("tmp")}
	// Deckhouse's Helm engine ignores KUBECONFIG, so the test cluster's is also the one in HOME.
	home := p.file("home")
	kubeconfig := filepath.Join(home, ".kube", "config")
	if err := errors.Join(os.MkdirAll(l.TempDir, 0o700), os.MkdirAll(filepath.Dir(kubeconfig), 0o700)); err != nil {
		return nil, err
	}
	prepare := h.standaloneArgs
	if h.modules != "" {
		prepare = h.addonOperatorArgs
	}
	args, err := prepare(ctx, p, l, kubeconfig, settings)
	if err != nil {
		return nil, err
	}
	env := append(p.env("HOME="+home, "TMPDIR="+l.TempDir, "KUBECONFIG="+kubeconfig), h.Env...)
	line := p.behindServers(latchkeyNiceness, h.program, append(args, h.Flags...)...)
	l.Process, err = process.Start(l.Log, env, line[0], line[1:]...)
	return l, err
}

func (h Host) standaloneArgs(ctx context.Context, p *Plane, l *Latchkey, kubeconfig, settings string) ([]string, error) {
	if h.Manifests != "" {
		if _, err := p.Kubectl(ctx, "", "apply", "-k", h.Manifests); err != nil {
			return nil, err
		}
	}
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(30 * 24 * 3600))}}
	if err := p.SubResource("token").Create(ctx, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: "latchkey", Name: "latchkey"}}, request); err != nil {
		return nil, err
	}
	args := []string{"run", "--kubeconfig", kubeconfig, "--listen", l.Address}
	if settings != "" {
		args = append(args, "--settings", p.file("settings.yaml"))
	}
	return args, errors.Join(p.write(map[string][]byte{"settings.yaml": []byte(settings)}), clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"local": {Server: cmp.Or(h.Server, p.URL()), CertificateAuthority: p.CAFile()}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"latchkey": {Token: request.Status.Token}},
		Contexts:       map[string]*clientcmdapi.Context{"local": {Cluster: "local", AuthInfo: "latchkey"}},
		CurrentContext: "local",
	}, kubeconfig))
}

func (h Host) addonOperatorArgs(ctx context.Context, p *Plane, l *Latchkey, kubeconfig, settings string) ([]string, error) {
	admin, err := p.KubeconfigFor(DeckhouseUser, "system:masters")
	err = errors.Join(err, os.WriteFile(kubeconfig, admin, 0o600), os.MkdirAll(p.file("no-global-hooks"), 0o700), p.Apply(ctx, fmt.Sprintf(`---
{apiVersion: v1, kind: Namespace, metadata: {name: %s}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: addon-operator, namespace: %[1]s}}`, h.OperatorNamespace)))
	if err == nil && settings != "" {
		err = h.Configure(ctx, p, "latchkey", settings)
	}
	address, port, _ := net.SplitHostPort(l.Address)
	return []string{
		"start", "--namespace", h.OperatorNamespace, "--modules-dir", h.modules, "--global-hooks-dir", p.file("no-global-hooks"),
		"--tmp-dir", filepath.Join(l.TempDir, "hooks"), "--debug-unix-socket", filepath.Join(l.TempDir, "debug.socket"),
		"--prometheus-listen-address", address, "--prometheus-listen-port", port, "--kube-config", kubeconfig,
		"--crd-extra-labels=heritage=deckhouse", "--kube-client-qps=50", "--kube-client-burst=100", "--object-patcher-kube-client-qps=30", "--object-patcher-kube-client-burst=60",
	}, err
}
