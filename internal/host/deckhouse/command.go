// Package deckhouse is the host for Deckhouse: a module-sdk executable that is
// started for each run of a hook. Only cmd imports it.
package deckhouse

import (
	"context"
	"log/slog"
	"os"
	"slices"
	"strings"
	"time"

	sdk "github.com/deckhouse/module-sdk/pkg"
	"github.com/deckhouse/module-sdk/pkg/app"
	"github.com/deckhouse/module-sdk/pkg/registry"
	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client/config"

	"github.com/latchkey-dev/latchkey/hooks"
	"github.com/latchkey-dev/latchkey/internal/binding"
	"github.com/latchkey-dev/latchkey/internal/capability"
	"github.com/latchkey-dev/latchkey/internal/host/helmrelease"
	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/kube/platform"
	"github.com/latchkey-dev/latchkey/internal/report/version"
)

// releaseNamespace is where Deckhouse keeps the Helm releases of all modules.
const releaseNamespace = "d8-system"

// Command is the latchkey-hooks program.
func Command(capabilities capability.List) *cobra.Command {
	root := &cobra.Command{
		Use:     "latchkey-hooks",
		Short:   "Latchkey's hooks, for Deckhouse or addon-operator to run",
		Version: version.String(),
	}
	root.CompletionOptions.DisableDefaultCmd = true
	root.AddCommand(&cobra.Command{
		Use: "hook (list | config | run INDEX)", Aliases: []string{"hooks"}, Short: "List, describe or run the hooks",
		// module-sdk reads the arguments for itself.
		DisableFlagParsing: true,
		Run: func(cmd *cobra.Command, args []string) {
			for _, h := range hooks.All(capabilities) {
				adapted := adapt(h, capabilities, func(kind kube.Kind) schema.GroupVersionKind {
					if !slices.Contains(args, "config") {
						return schema.GroupVersionKind{}
					}
					return served(cmd.Context(), capabilities, kind)
				})
				addToRegistry(adapted)
				adapted.Config.Metadata = sdk.HookMetadata{Name: h.Name, Path: "hooks/"}
			}
			app.Run()
		},
	})
	return root
}

func connect(capabilities capability.List) (binding.Env, error) {
	var options slog.HandlerOptions
	// Hooks inherit the level of the controller that runs them.
	if strings.EqualFold(os.Getenv("LOG_LEVEL"), "debug") {
		options.Level = slog.LevelDebug
	}
	env := binding.Env{Rules: capabilities.Rules(platform.Deckhouse), Connect: kube.Connect, Log: slog.New(slog.NewJSONHandler(os.Stdout, &options))}
	found, err := config.GetConfig()
	if err == nil {
		env.API, err = kube.Connect(found, capabilities.Kinds()...)
	}
	return env, err
}

// repairRelease runs before Helm, because a release that cannot be upgraded would hold up all of Deckhouse.
func repairRelease() error {
	found, err := config.GetConfig()
	if err != nil {
		return err
	}
	found.Timeout = 10 * time.Second
	clients, err := kubernetes.NewForConfig(found)
	if err != nil {
		return err
	}
	return helmrelease.ForgetUnserved(clients, releaseNamespace, binding.Module)
}

// served finds an optional kind as the module starts. Whatever keeps it from
// being bound only means that each run lists it.
func served(ctx context.Context, capabilities capability.List, kind kube.Kind) schema.GroupVersionKind {
	env, err := connect(capabilities)
	if err != nil {
		return schema.GroupVersionKind{}
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	found, _, _ := binding.Definition(kind).Live(ctx, env.API, "", kind.CRD)
	return found
}

// addToRegistry comes last in its file because of the line directive: the
// registry insists on a caller in a directory named hooks.
func addToRegistry(h *sdk.Hook) {
//line /latchkey/hooks/register.go:1
	registry.Registry().Add(h)
}
