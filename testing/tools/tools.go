// Package tools installs the programs of a local control plane, and finds the repository.
package tools

import (
	"context"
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

// Install fetches kubernetes or prometheus, unless it is there already. Kubernetes comes first.
func Install(ctx context.Context, what string) error {
	cmd := exec.CommandContext(ctx, filepath.Join(Root(), "testing", "tools", "install.sh"), what, dir())
	cmd.Stderr = os.Stderr
	return cmd.Run()
}
