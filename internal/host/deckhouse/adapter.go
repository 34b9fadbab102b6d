package deckhouse

import (
	"context"
	"errors"
	"fmt"

	sdk "github.com/deckhouse/module-sdk/pkg"
	gohook "github.com/flant/addon-operator/pkg/module_manager/go_hook"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/latchkey-dev/latchkey/internal/binding"
	"github.com/latchkey-dev/latchkey/internal/capability"
	"github.com/latchkey-dev/latchkey/internal/host/hookconfig"
	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/kube/platform"
)

// adapt makes a module-sdk hook. Its jq filters only project, and each run
// passes the projections through the hook's own Go filters.
func adapt(h binding.Hook, capabilities capability.List, served func(kube.Kind) schema.GroupVersionKind) *sdk.Hook {
	native, specs := hookconfig.Of(h, platform.Deckhouse), h.Watches(platform.Deckhouse)
	config := &sdk.HookConfig{Queue: native.Queue}
	for _, schedule := range native.Schedule {
		config.Schedule = append(config.Schedule, sdk.ScheduleConfig(schedule))
	}
	if native.OnStartup != nil {
		config.OnStartup = &sdk.OrderedConfig{Order: uint(native.OnStartup.Order)}
	}
	if native.OnBeforeHelm != nil {
		config.OnBeforeHelm = &sdk.OrderedConfig{Order: uint(native.OnBeforeHelm.Order)}
	}
	if native.OnAfterDeleteHelm != nil {
		config.OnAfterDeleteHelm = &sdk.OrderedConfig{Order: uint(native.OnAfterDeleteHelm.Order)}
	}
	for i, binding := range native.Kubernetes {
		spec := specs[i]
		if spec.Optional != nil {
			binding.ApiVersion, binding.Kind = served(*spec.Optional).ToAPIVersionAndKind()
		}
		if binding.Kind != "" {
			config.Kubernetes = append(config.Kubernetes, adaptBinding(binding, spec.Projection.Program(), native.AllowFailure))
		}
	}
	return &sdk.Hook{Config: config, ReconcileFunc: func(ctx context.Context, input *sdk.HookInput) error { return run(ctx, h, capabilities, input) }}
}

func adaptBinding(native gohook.KubernetesConfig, projection string, allowFailure bool) sdk.KubernetesConfig {
	binding := sdk.KubernetesConfig{
		Name: native.Name, APIVersion: native.ApiVersion, Kind: native.Kind, JqFilter: projection, AllowFailure: &allowFailure,
		NameSelector: (*sdk.NameSelector)(native.NameSelector), LabelSelector: native.LabelSelector,
		ExecuteHookOnEvents: native.ExecuteHookOnEvents, ExecuteHookOnSynchronization: native.ExecuteHookOnSynchronization,
		WaitForSynchronization: native.WaitForSynchronization,
	}
	if native.NamespaceSelector != nil {
		binding.NamespaceSelector = &sdk.NamespaceSelector{NameSelector: (*sdk.NameSelector)(native.NamespaceSelector.NameSelector)}
	}
	if native.FieldSelector != nil {
		binding.FieldSelector = &sdk.FieldSelector{}
		for _, field := range native.FieldSelector.MatchExpressions {
			binding.FieldSelector.MatchExpressions = append(binding.FieldSelector.MatchExpressions, sdk.FieldSelectorRequirement(field))
		}
	}
	return binding
}

func run(ctx context.Context, h binding.Hook, capabilities capability.List, input *sdk.HookInput) error {
	snapshots := binding.Snapshots{}
	for _, spec := range h.Watches(platform.Deckhouse) {
		for _, projection := range input.Snapshots.Get(spec.Name) {
			object := &unstructured.Unstructured{}
			if err := projection.UnmarshalTo(object); err != nil {
				return fmt.Errorf("read the snapshot %s: %w", spec.Name, err)
			}
			spec.Add(snapshots, object)
		}
	}
	env, err := connect(capabilities)
	if err != nil {
		return err
	}
	err = h.Run(ctx, env, binding.Exchange{
		Given: binding.SettingsIn(input.Values, env.Rules), Snapshots: snapshots,
		Values: input.Values, PatchCollector: input.PatchCollector, MetricsCollector: input.MetricsCollector,
	})
	if h.When == binding.BeforeHelm {
		return errors.Join(err, repairRelease())
	}
	if h.When != binding.Ticking {
		return err
	}
	// An executable hook's schedule cannot allow failure, so an error would block its queue.
	if err != nil && !errors.Is(err, binding.ErrWaiting) {
		env.Log.Error("the run failed, and will be repeated", "hook", h.Name, "error", err)
	}
	return nil
}
