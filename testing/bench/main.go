// Command bench measures Latchkey against a bare client, on a throwaway control
// plane. docs/performance.md explains each figure.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"

	"github.com/latchkey-dev/latchkey/testing/controlplane"
	"github.com/latchkey-dev/latchkey/testing/tools"
)

// Each benchmark has a control plane of its own.
var benchmarks = []struct {
	name string
	run  func(*bench)
}{
	{"workloads", workloads},
	{"nodes", nodes},
	{"signed", signedNodes},
	{"accesses", accesses},
	{"logins", logins(false)},
	{"cluster-logins", logins(true)},
	{"targets", targets},
	{"scale", scale},
	{"foreign", foreign},
	{"secrets", padded("labelled Secrets", 1000, paddedSecret)},
	{"accounts", padded("ServiceAccounts", annotationKiB, paddedAccount)},
	{"roles", padded("Roles", annotationKiB, paddedRole)},
	{"requests", padded("certificate requests", 1000, paddedRequest)},
}

func main() {
	only := flag.String("only", "workloads,nodes,signed,accesses,logins,cluster-logins,targets,scale,foreign,secrets,accounts,roles,requests", "the benchmarks to run")
	operator := flag.String("addon-operator", "", "measure this addon-operator program with the bundle in dist/, as Deckhouse would run it")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	must(tools.Install(ctx, "kubernetes"))
	for _, benchmark := range benchmarks {
		if slices.Contains(strings.Split(*only, ","), benchmark.name) {
			measure(ctx, *operator, benchmark.run)
		}
	}
}

func measure(ctx context.Context, operator string, run func(*bench)) {
	dir, err := os.MkdirTemp("", "bench-")
	must(err)
	defer os.RemoveAll(dir)
	// The audit log would slow Latchkey's requests and not the bare client's.
	plane, err := controlplane.Start(ctx, dir, controlplane.Options{APIServerFlags: []string{"--audit-log-path="}})
	must(err)
	defer plane.Stop()
	must(plane.AddClusterInfo(ctx))
	must(plane.InstallCRDs(ctx, filepath.Join(tools.Root(), "testing", "crds")))

	b := &bench{Plane: plane, ctx: ctx, host: controlplane.Standalone(filepath.Join(tools.Root(), "bin", "latchkey"))}
	if operator != "" {
		modules := filepath.Join(dir, "modules")
		must(os.CopyFS(filepath.Join(modules, "900-latchkey"), os.DirFS(filepath.Join(tools.Root(), "dist", "latchkey"))))
		must(os.WriteFile(filepath.Join(modules, "values.yaml"), []byte("latchkeyEnabled: true\n"), 0o600))
		b.host = controlplane.AddonOperator(operator, modules)
		b.host.Flags = nil
	}
	b.watch()
	b.start()
	defer func() { _ = b.latchkey.Terminate() }()
	run(b)
}

// must panics, so that the deferred clean-ups run.
func must(err error) {
	if err != nil {
		log.Panic(err)
	}
}

func report(measure, target, format string, args ...any) {
	fmt.Printf("%-42s %-62s %s\n", measure, fmt.Sprintf(format, args...), target)
}
