// Command demo runs Latchkey against a throwaway control plane, and tells the
// story of each capability. Every line that it prints was observed.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/latchkey-dev/latchkey/testing/controlplane"
	"github.com/latchkey-dev/latchkey/testing/tools"
)

func main() {
	stay := flag.Bool("stay", false, "tell no story, and keep running until interrupted")
	flag.Parse()
	if err := run(*stay); err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run(stay bool) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if err := tools.Install(ctx, "kubernetes"); err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "latchkey-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)

	fmt.Println("Starting etcd, kube-apiserver, kube-controller-manager and Latchkey on loopback.")
	plane, err := controlplane.Start(ctx, dir, controlplane.Options{Controllers: []string{"garbagecollector", "tokencleaner"}})
	if err != nil {
		return err
	}
	defer plane.Stop()
	if err := plane.AddClusterInfo(ctx); err != nil {
		return err
	}
	latchkey, err := controlplane.Standalone(filepath.Join(tools.Root(), "bin", "latchkey")).Start(ctx, plane, "")
	if err != nil {
		return err
	}
	defer func() { _ = latchkey.Terminate() }()
	if err := latchkey.AwaitReady(ctx); err != nil {
		return err
	}

	if stay {
		fmt.Printf("\n  export KUBECONFIG=%s\n  export PATH=%s:$PATH\n\nLatchkey logs to %s and listens on %s. Ctrl-C removes it all.\n",
			plane.Kubeconfig, filepath.Join(tools.Root(), "bin")+":"+filepath.Dir(tools.Path("kubectl")), latchkey.Log, latchkey.Address)
		<-ctx.Done()
		return nil
	}
	return tell(ctx, plane)
}
