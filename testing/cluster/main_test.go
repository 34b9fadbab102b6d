// Package cluster runs the image in a kubeadm cluster whose nodes have a kubelet and containerd. The test
// starts itself again as the first process of new namespaces, so no process, mount or link outlives it.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/crane"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/yaml"

	"github.com/latchkey-dev/latchkey/testing/tools"
)

// envDir has the images, the last release's source and the machines' disks. It is set only in the new namespaces.
const envDir = "LATCHKEY_TEST_CLUSTER_DIR"

func TestMain(m *testing.M) {
	if os.Getenv(envDir) != "" || unfit() != nil {
		m.Run()
		return
	}
	if err := runConfined(context.Background()); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// unfit is why this machine cannot run real nodes.
func unfit() error {
	if os.Geteuid() != 0 {
		return errors.New("real nodes need root")
	}
	if _, err := os.Stat("/sys/fs/cgroup/memory/tasks"); err != nil {
		return errors.New("real nodes are written for cgroup v1, which this machine does not have")
	}
	for _, program := range []string{"apt-get", "ip", "nsenter"} {
		if _, err := exec.LookPath(program); err != nil {
			return fmt.Errorf("real nodes need %s", program)
		}
	}
	if err := tools.Run(context.Background(), "unshare", "--net", "--mount", "true"); err != nil {
		return fmt.Errorf("real nodes need namespaces: %w", err)
	}
	return nil
}

func skipIfUnfit(t *testing.T) {
	t.Helper()
	if err := unfit(); err != nil && os.Getenv("LATCHKEY_TEST_CLUSTER") == "required" {
		t.Fatal(err)
	} else if err != nil {
		t.Skip(err)
	}
}

func runConfined(ctx context.Context) error {
	dir, err := os.MkdirTemp("", "latchkey-cluster-")
	if err != nil {
		return err
	}
	if err := build(ctx, dir); err != nil {
		return errors.Join(err, os.RemoveAll(dir))
	}
	cmd := exec.CommandContext(ctx, "unshare", append([]string{"--net", "--pid", "--mount-proc", "--fork", "--kill-child"}, os.Args...)...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), envDir+"="+dir), os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := errors.Join(cmd.Run(), removeCgroups(ctx, filepath.Base(dir))); err != nil {
		return fmt.Errorf("%w: the logs are in %s", err, dir)
	}
	return os.RemoveAll(dir)
}

// build does all that needs the network, which the test itself does not have.
func build(ctx context.Context, dir string) error {
	released := filepath.Join(dir, "released")
	if err := errors.Join(tools.Install(ctx, "kubernetes", "helm", "containerd"), os.Mkdir(released, 0o700), tools.UnpackRelease(ctx, released)); err != nil {
		return err
	}
	for _, source := range []string{released, tools.Root()} {
		_, tag, err := imageOf(source)
		if err != nil {
			return err
		}
		if err := tools.Run(ctx, "make", "-C", source, "image", "ARCHS="+runtime.GOARCH, "VERSION="+tag); err != nil {
			return err
		}
	}
	return buildPause(ctx, dir)
}

// imageOf is the image that a source tree's deploy/ names.
func imageOf(source string) (name, tag string, err error) {
	var kustomization struct {
		Images [1]struct{ NewName, NewTag string }
	}
	text, err := os.ReadFile(filepath.Join(source, "deploy", "kustomization.yaml"))
	err = errors.Join(err, yaml.Unmarshal(text, &kustomization))
	return kustomization.Images[0].NewName, kustomization.Images[0].NewTag, err
}

const pauseImage = "registry.invalid/pause:1"

func buildPause(ctx context.Context, dir string) error {
	layer := filepath.Join(dir, "layer.tar")
	err := errors.Join(tools.Run(ctx, "env", "CGO_ENABLED=0", "go", "build", "-o", dir, "./testing/cluster/pause"),
		tools.Run(ctx, "tar", "-cf", layer, "--mode=755", "-C", dir, "pause"))
	if err != nil {
		return err
	}
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: "linux", Architecture: runtime.GOARCH, RootFS: v1.RootFS{Type: "layers"}, Config: v1.Config{Entrypoint: []string{"/pause"}},
	})
	if err == nil {
		image, err = crane.Append(image, layer)
	}
	if err != nil {
		return err
	}
	return crane.Save(image, pauseImage, filepath.Join(dir, "pause.tar"))
}

// removeCgroups removes those of this name that the machines have made, which stay busy until their last process is gone.
func removeCgroups(ctx context.Context, name string) error {
	var made []string
	_ = filepath.WalkDir("/sys/fs/cgroup", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && (entry.Name() == name || slices.Contains(made, filepath.Dir(path))) {
			made = append(made, path)
		}
		return nil
	})
	for _, cgroup := range slices.Backward(made) {
		err := wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
			return os.Remove(cgroup) == nil, nil
		})
		if err != nil {
			return fmt.Errorf("cgroup %s cannot be removed", cgroup)
		}
	}
	return nil
}
