package controlplane

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"k8s.io/client-go/util/cert"

	"github.com/latchkey-dev/latchkey/testing/tools"
)

// nobody is who a machine's programs run as under root, so that they can change nothing on the host.
const nobody = 65534

// Machine is a directory with the files of a join Secret, from which a real kubelet or kubeadm runs.
type Machine struct{ Dir string }

// NewMachine writes the files. Remove deletes them.
func NewMachine(files map[string][]byte) (*Machine, error) {
	dir, err := os.MkdirTemp("", "machine-")
	if err != nil {
		return nil, err
	}
	errs := []error{os.Chmod(dir, 0o777)}
	for name, content := range files {
		errs = append(errs, os.WriteFile(filepath.Join(dir, name), content, 0o644))
	}
	return &Machine{Dir: dir}, errors.Join(errs...)
}

// Remove deletes the machine.
func (m *Machine) Remove() { _ = os.RemoveAll(m.Dir) }

// Kubelet runs a kubelet until it has a certificate, and returns the name in it.
// There is no container runtime, so the kubelet then ends by itself.
func (m *Machine) Kubelet(ctx context.Context, node string) (string, error) {
	output, _ := m.run(ctx, "kubelet", "./kubelet", "--hostname-override="+node, "--bootstrap-kubeconfig=bootstrap-kubeconfig",
		"--kubeconfig=kubelet.conf", "--cert-dir="+m.Dir+"/pki", "--root-dir="+m.Dir+"/root", "--container-runtime-endpoint="+m.noRuntime(),
		"--address=127.0.0.1", "--enable-server=false", "--healthz-port=0", "--read-only-port=0")
	certificates, err := cert.CertsFromFile(filepath.Join(m.Dir, "pki", "kubelet-client-current.pem"))
	if err != nil {
		return "", fmt.Errorf("the kubelet got no certificate:\n%s", output)
	}
	return certificates[0].Subject.CommonName, nil
}

// Preflight runs the phase of kubeadm join that does discovery and reads the cluster's configuration.
func (m *Machine) Preflight(ctx context.Context) (string, error) {
	return m.run(ctx, "kubeadm", "./kubeadm", "join", "phase", "preflight", "--config=kubeadm-join.yaml", "--ignore-preflight-errors=all", "--v=2")
}

// Script runs join.sh as far as Preflight goes.
func (m *Machine) Script(ctx context.Context, args ...string) (string, error) {
	return m.run(ctx, "kubeadm", "/bin/sh", append([]string{"join.sh", "phase", "preflight", "--ignore-preflight-errors=all", "--v=2"}, args...)...)
}

func (m *Machine) noRuntime() string { return "unix://" + filepath.Join(m.Dir, "no-runtime.sock") }

// run copies a tool in first, because nobody may not be able to reach the repository.
func (m *Machine) run(ctx context.Context, tool, program string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	if output, err := exec.CommandContext(ctx, "install", "-m", "755", tools.Path(tool), m.Dir).CombinedOutput(); err != nil {
		return string(output), err
	}
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Env = m.Dir, []string{"HOME=" + m.Dir, "TMPDIR=" + m.Dir, "PATH=" + m.Dir + ":/usr/bin:/bin"}
	cmd.WaitDelay = time.Second
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if os.Geteuid() == 0 {
		cmd.SysProcAttr.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
	}
	output, err := cmd.CombinedOutput()
	return string(output), err
}
