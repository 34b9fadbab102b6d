// Package e2e runs the real programs against real API servers.
package e2e

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"

	"github.com/latchkey-dev/latchkey/testing/controlplane"
	"github.com/latchkey-dev/latchkey/testing/tools"
)

var (
	// inDeckhouse runs the same tests against unmodified addon-operator with the published bundle.
	inDeckhouse = os.Getenv("LATCHKEY_TEST_HOST") == "deckhouse"
	host        controlplane.Host
	// home is the module's namespace, and accounts that of its accounts.
	home, accounts string
)

func TestMain(m *testing.M) {
	// The tests' own informers complain whenever an API server is stopped.
	klog.SetLogger(logr.Discard())
	if err := buildAndRun(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func buildAndRun(m *testing.M) error {
	ctx := context.Background()
	if err := tools.Install(ctx, "kubernetes", "prometheus", "helm"); err != nil {
		return err
	}
	if err := tools.Run(ctx, "make", "build"); err != nil {
		return err
	}
	host, home, accounts = controlplane.Standalone(program("latchkey"), "--log-level=debug"), "latchkey", "latchkey"
	if inDeckhouse {
		dir, err := os.MkdirTemp("", "modules-")
		if err != nil {
			return err
		}
		defer os.RemoveAll(dir)
		if host, err = deckhouseHost(ctx, dir); err != nil {
			return err
		}
		home, accounts = "d8-latchkey", "latchkey-accounts"
	}
	m.Run()
	return nil
}

func program(name string) string { return filepath.Join(tools.Root(), "bin", name) }

// sudo is the flag that it takes to change what has Deckhouse's heritage. Standalone it does nothing.
func sudo() string {
	if inDeckhouse {
		return "--as=system:sudouser"
	}
	return "--as="
}
