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
	"github.com/latchkey-dev/latchkey/testing/issuer"
	"github.com/latchkey-dev/latchkey/testing/process"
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

	fmt.Println("Starting etcd, kube-apiserver, kube-controller-manager, Latchkey and its gateway on loopback.")
	plane, err := controlplane.Start(ctx, dir, controlplane.Options{Controllers: []string{"garbagecollector", "tokencleaner"}})
	if err != nil {
		return err
	}
	defer plane.Stop()
	if err := plane.AddClusterInfo(ctx); err != nil {
		return err
	}
	github, address := issuer.Start(), process.FreeAddress()
	defer github.Close()
	settings := fmt.Sprintf("gateway: {enabled: true, url: 'https://%s', issuers: {github: %s}}", address, github.Setting("repository_id"))
	latchkey, err := controlplane.Standalone(program("latchkey")).Start(ctx, plane, settings)
	if err != nil {
		return err
	}
	defer func() { _ = latchkey.Terminate() }()
	if err := latchkey.AwaitReady(ctx); err != nil {
		return err
	}
	gateway, err := plane.StartGateway(ctx, program("latchkey-gateway"), "latchkey", address)
	if gateway != nil {
		defer func() { _ = gateway.Stop(syscall.SIGTERM) }()
	}
	if err != nil {
		return err
	}

	if stay {
		fmt.Printf("\n  export KUBECONFIG=%s\n  export PATH=%s:$PATH\n\nLatchkey logs to %s and listens on %s.\n", plane.Kubeconfig, programs(), latchkey.Log, latchkey.Address)
		fmt.Printf("The gateway logs to %s and listens on %s, with the CA in %s.\nCtrl-C removes it all.\n", gateway.Log, gateway.URL, gateway.CAFile)
		<-ctx.Done()
		return nil
	}
	return tell(&stage{Plane: plane, ctx: ctx, gateway: gateway, github: github})
}

func program(name string) string { return filepath.Join(tools.Root(), "bin", name) }

// programs are the folders of Latchkey's own and of kubectl, as in a PATH.
func programs() string { return program("") + ":" + filepath.Dir(tools.Path("kubectl")) }
