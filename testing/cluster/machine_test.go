package cluster

import (
	"context"
	"encoding/base64"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"

	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/latchkey-dev/latchkey/internal/kube/naming"
	"github.com/latchkey-dev/latchkey/testing/tools"
)

// machine is a host with containerd, on which a kubelet can run.
type machine struct {
	name, disk string
	init       *exec.Cmd
}

// noProxy is for kubeadm 1.31, which wants these programs for kube-proxy.
const noProxy = "--ignore-preflight-errors=FileExisting-conntrack,FileExisting-iptables"

var machineEnv = []string{path(filepath.Join(tools.Root(), "testing", "cluster", "machine")), "TMPDIR=/run/tmp", "HOME=/run"}

// boot starts machine N, which has the addresses .1N and .2N. It runs until powerOff, or until the whole test ends.
func (c cluster) boot(n int) machine {
	c.t.Helper()
	m := machine{name: fmt.Sprint("node-", n)}
	m.disk = c.file(m.name)
	log, err := os.Create(m.disk + ".log")
	require.NoError(c.t, err)
	defer log.Close()
	pods := fmt.Sprintf("10.244.%d.0/24", n)
	m.init = exec.CommandContext(context.Background(), "machine/init", m.name, m.disk, pods, filepath.Base(c.dir))
	m.init.Env, m.init.Stdout, m.init.Stderr = machineEnv, log, log
	m.init.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: syscall.CLONE_NEWNS | syscall.CLONE_NEWPID | syscall.CLONE_NEWNET | syscall.CLONE_NEWUTS | syscall.CLONE_NEWIPC,
	}
	require.NoError(c.t, m.init.Start())

	c.sh(`ip link add %s master lan up type veth peer name eth0 netns %d && ip route add %s via %s.1%d`, m.name, m.init.Process.Pid, pods, network, n)
	c.sh(`nsenter --target %d --net sh -ec 'ip link set lo up; ip link set eth0 up
		ip address add %s.1%d/24 dev eth0; ip address add %[2]s.2%[3]d/24 dev eth0; ip route add default via %[2]s.1'`, m.init.Process.Pid, network, n)
	// Until this file exists, the machine's /run may still be the host's.
	c.eventually("cat %s.log; test -e %[1]s/var/log/containerd.log", m.disk)
	c.eventually("%s", m.command("ctr version"))
	c.sh("%s", m.command("ctr -n k8s.io images import "+c.file("pause.tar")))
	return m
}

// command is a script that runs another on the machine, as root.
func (m machine) command(script string) string {
	words := append([]string{"nsenter", "--all", "--target", strconv.Itoa(m.init.Process.Pid), "env", "-i"}, machineEnv...)
	words = append(words, "sh", "-ec", script)
	for i, word := range words {
		words[i] = naming.ShellWord(word)
	}
	return strings.Join(words, " ")
}

func (m machine) powerOff() {
	_ = m.init.Process.Kill()
	_ = m.init.Wait()
}

// load gives a machine the image that make image built in a source tree, under the name that its deploy/ has.
func (c cluster) load(m machine, source string) {
	c.t.Helper()
	name, tag, err := imageOf(source)
	require.NoError(c.t, err)
	c.sh("%s", m.command(fmt.Sprintf("ctr -n k8s.io images import %s/dist/latchkey-%s.tar; ctr -n k8s.io images tag docker.io/library/latchkey:%s %s:%[3]s",
		source, runtime.GOARCH, tag, name)))
}

// cloudInit does with user data what cloud-init's write_files and runcmd do.
func (c cluster) cloudInit(m machine, userData string) {
	c.t.Helper()
	var config struct {
		Files []struct{ Path, Encoding, Content string } `json:"write_files"`
		Run   [][]string                                 `json:"runcmd"`
	}
	require.NoError(c.t, yaml.Unmarshal([]byte(userData), &config))
	var script []string
	for _, file := range config.Files {
		if file.Encoding != "b64" {
			file.Content = base64.StdEncoding.EncodeToString([]byte(file.Content))
		}
		script = append(script, fmt.Sprintf("mkdir -p %s; echo %s | base64 -d >%s", filepath.Dir(file.Path), file.Content, file.Path))
	}
	for _, words := range config.Run {
		for i, word := range words {
			words[i] = naming.ShellWord(word)
		}
		script = append(script, strings.Join(words, " "))
	}
	c.sh("%s", m.command(strings.Join(script, "\n")))
}

func (c cluster) awaitReady(node string) {
	c.t.Helper()
	c.eventually("kubectl wait --for=condition=Ready node/%s", node)
}
