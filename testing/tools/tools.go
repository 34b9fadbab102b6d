// Package tools installs the programs of a local control plane, and finds the repository.
package tools

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
)

// Root is the repository that the working directory is in.
var Root = sync.OnceValue(func() string {
	goMod, err := exec.CommandContext(context.Background(), "go", "env", "GOMOD").Output()
	if err != nil {
		panic(err)
	}
	return filepath.Dir(string(goMod))
})

func dir() string { return filepath.Join(Root(), ".tools", "servers") }

// Path is where Install puts a program.
func Path(program string) string { return filepath.Join(dir(), "bin", program) }

// Install fetches those of kubernetes, helm, prometheus and containerd that are not there already. Kubernetes comes first.
func Install(ctx context.Context, groups ...string) error {
	for _, group := range groups {
		cmd := exec.CommandContext(ctx, filepath.Join(Root(), "testing", "tools", "install.sh"), group, dir())
		cmd.Stderr = os.Stderr
		if err := cmd.Run(); err != nil {
			return fmt.Errorf("install %s: %w", group, err)
		}
	}
	return nil
}
