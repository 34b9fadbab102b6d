// Package controlplane runs a throwaway Kubernetes control plane on loopback,
// with Latchkey and the machines that join it.
package controlplane

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/latchkey-dev/latchkey/internal/capability/builtin"
	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/kube/cluster"
	"github.com/latchkey-dev/latchkey/testing/pki"
	"github.com/latchkey-dev/latchkey/testing/process"
	"github.com/latchkey-dev/latchkey/testing/tools"
)

// The token cleaner and the garbage collector are left out, so that whatever is
// cleaned up in a test was cleaned up by Latchkey.
const controllers = "bootstrapsigner,csrapproving,csrsigning,namespace,serviceaccount,root-ca-cert-publisher,clusterrole-aggregation,resourcequota"

// Options vary a control plane.
type Options struct {
	APIServerFlags []string
	// Controllers adds to, or with a minus takes from, the usual ones.
	Controllers []string
	// OwnIssuer has its tokens name the API server's own address as their issuer, where discovery then works.
	OwnIssuer bool
	// Crowded is for a control plane that shares its cores with others. See crowd.go.
	Crowded bool
}

// Plane is etcd, kube-apiserver and kube-controller-manager.
type Plane struct {
	// API, Config and Kubeconfig are an administrator's.
	kube.API
	Config     *rest.Config
	Kubeconfig string
	Dir        string

	options                           Options
	address, etcdAddress, peerAddress string
	etcd, apiServer, controllers      *process.Process

	// authority signs client certificates. The other two take turns to sign the API server's.
	authority, serving, spare pki.Authority
	bundle                    []byte
}

// Start runs a control plane whose files are all in dir.
func Start(ctx context.Context, dir string, options Options) (*Plane, error) {
	p := &Plane{Dir: dir, options: options, address: process.FreeAddress(), etcdAddress: process.FreeAddress(), peerAddress: process.FreeAddress()}
	p.Kubeconfig = p.file("admin.kubeconfig")
	for _, step := range []func(context.Context) error{p.writeFiles, p.connect, p.startEtcd, p.StartAPIServer, p.startControllers} {
		if err := step(ctx); err != nil {
			p.Stop()
			return nil, err
		}
	}
	return p, nil
}

// Stop ends the control plane. Nothing in it is worth a graceful end.
func (p *Plane) Stop() {
	for _, server := range []*process.Process{p.controllers, p.apiServer, p.etcd} {
		_ = server.Stop(syscall.SIGKILL)
	}
}

// URL is the API server's address.
func (p *Plane) URL() string { return "https://" + p.address }

func (p *Plane) file(name string) string { return filepath.Join(p.Dir, name) }

func (p *Plane) start(program string, args ...string) (*process.Process, error) {
	return process.Start(p.file(program+".log"), p.env(), tools.Path(program), args...)
}

func (p *Plane) connect(context.Context) (err error) {
	if p.Config, err = clientcmd.BuildConfigFromFlags("", p.Kubeconfig); err != nil {
		return err
	}
	p.Config.QPS = -1
	p.API, err = kube.Connect(p.Config, builtin.List.Kinds()...)
	return err
}

// ConfigAs is an administrator's, under another name.
func (p *Plane) ConfigAs(user string) *rest.Config {
	config := rest.CopyConfig(p.Config)
	config.Impersonate = rest.ImpersonationConfig{UserName: user, Groups: []string{"system:masters"}}
	return config
}

func (p *Plane) startEtcd(context.Context) (err error) {
	clients, peers := "http://"+p.etcdAddress, "http://"+p.peerAddress
	p.etcd, err = p.start("etcd", "--data-dir="+p.file("etcd"),
		"--listen-client-urls="+clients, "--advertise-client-urls="+clients,
		"--listen-peer-urls="+peers, "--initial-advertise-peer-urls="+peers, "--initial-cluster=default="+peers)
	return err
}

// StartAPIServer starts the API server, also again after StopAPIServer.
func (p *Plane) StartAPIServer(ctx context.Context) (err error) {
	host, port, _ := net.SplitHostPort(p.address)
	issuer := cluster.InClusterURL
	if p.options.OwnIssuer {
		issuer = p.URL()
	}
	p.apiServer, err = p.start("kube-apiserver", append([]string{
		"--etcd-servers=http://" + p.etcdAddress,
		"--bind-address=" + host, "--secure-port=" + port, "--advertise-address=" + host, "--endpoint-reconciler-type=none",
		"--tls-cert-file=" + p.file("server.crt"), "--tls-private-key-file=" + p.file("server.key"),
		"--client-ca-file=" + p.file("ca.crt"), "--enable-bootstrap-token-auth",
		"--authorization-mode=Node,RBAC", "--enable-admission-plugins=NodeRestriction",
		"--service-account-issuer=" + issuer, "--service-cluster-ip-range=10.96.0.0/16",
		"--service-account-key-file=" + p.file("signing.key"), "--service-account-signing-key-file=" + p.file("signing.key"),
		"--audit-policy-file=" + p.file("audit-policy.yaml"), "--audit-log-path=" + p.file("audit.log"), "--audit-log-maxsize=0",
	}, p.options.APIServerFlags...)...)
	if err != nil {
		return err
	}
	clients, err := kubernetes.NewForConfig(p.Config)
	if err != nil {
		return err
	}
	return p.apiServer.Await(ctx, func(ctx context.Context) error { return clients.RESTClient().Get().AbsPath("/readyz").Do(ctx).Error() })
}

// StopAPIServer kills the API server, and leaves its data.
func (p *Plane) StopAPIServer() { _ = p.apiServer.Stop(syscall.SIGKILL) }

// StopControllers kills the controller manager.
func (p *Plane) StopControllers() { _ = p.controllers.Stop(syscall.SIGKILL) }

// AddControllers restarts the controller manager with more controllers.
func (p *Plane) AddControllers(ctx context.Context, names ...string) error {
	p.StopControllers()
	p.options.Controllers = append(p.options.Controllers, names...)
	return p.startControllers(ctx)
}

// Restart kills the whole control plane and starts it again. In between it calls change with etcd's data directory.
func (p *Plane) Restart(ctx context.Context, change func(etcdData string) error) error {
	p.Stop()
	return cmp.Or(change(p.file("etcd")), p.startEtcd(ctx), p.StartAPIServer(ctx), p.startControllers(ctx))
}

// Servers are the API server and etcd.
func (p *Plane) Servers() (apiServer, etcd *process.Process) { return p.apiServer, p.etcd }

// AddAPIServerFlags takes effect at the API server's next start.
func (p *Plane) AddAPIServerFlags(flags ...string) {
	p.options.APIServerFlags = append(p.options.APIServerFlags, flags...)
}

func (p *Plane) startControllers(ctx context.Context) (err error) {
	p.controllers, err = p.start("kube-controller-manager",
		"--kubeconfig="+p.file("controllers.kubeconfig"), "--secure-port=0", "--leader-elect=false", "--kube-api-qps=200", "--kube-api-burst=400",
		"--controllers="+strings.Join(append(p.options.Controllers, controllers), ","), "--root-ca-file="+p.file("bundle.crt"),
		"--cluster-signing-cert-file="+p.file("ca.crt"), "--cluster-signing-key-file="+p.file("ca.key"))
	if err != nil {
		return err
	}
	return p.controllers.Await(ctx, func(ctx context.Context) error {
		return p.Get(ctx, client.ObjectKey{Namespace: "kube-system", Name: "kube-root-ca.crt"}, &corev1.ConfigMap{})
	})
}

// Kubectl runs kubectl as the administrator, unless args name another kubeconfig.
func (p *Plane) Kubectl(ctx context.Context, stdin string, args ...string) (string, error) {
	line := p.behindServers(kubectlNiceness, tools.Path("kubectl"), args...)
	cmd := exec.CommandContext(ctx, line[0], line[1:]...)
	cmd.Env = p.env("HOME="+p.Dir, "KUBECONFIG="+p.Kubeconfig, "PATH="+filepath.Join(tools.Root(), "bin"))
	cmd.Stdin = strings.NewReader(stdin)
	output, err := cmd.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("kubectl %s: %w: %s", strings.Join(args, " "), err, output)
	}
	return strings.TrimSpace(string(output)), err
}

// Apply creates or changes the objects in a YAML stream.
func (p *Plane) Apply(ctx context.Context, manifests string) error {
	_, err := p.Kubectl(ctx, manifests, "apply", "--server-side", "--force-conflicts", "--validate=false", "-f", "-")
	return err
}

// InstallCRDs creates the CRDs in a file or a directory, and waits until they are served.
func (p *Plane) InstallCRDs(ctx context.Context, path string, flags ...string) error {
	if _, err := p.Kubectl(ctx, "", append([]string{"create", "--validate=false", "-f", path}, flags...)...); err != nil {
		return err
	}
	// kubectl wait fails on a CRD that has no conditions yet.
	return p.apiServer.Await(ctx, func(ctx context.Context) error {
		_, err := p.Kubectl(ctx, "", "wait", "--for=condition=Established", "crd", "--all")
		return err
	})
}

func (p *Plane) write(files map[string][]byte) error {
	var errs []error
	for name, content := range files {
		errs = append(errs, os.WriteFile(p.file(name), content, 0o600))
	}
	return errors.Join(errs...)
}
