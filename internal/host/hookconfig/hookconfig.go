// Package hookconfig describes a hook as addon-operator takes it, for both hosts.
package hookconfig

import (
	"fmt"
	"maps"
	"slices"
	"time"

	gohook "github.com/flant/addon-operator/pkg/module_manager/go_hook"
	"github.com/flant/shell-operator/pkg/kube_events_manager/types"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/latchkey-dev/latchkey/internal/binding"
	"github.com/latchkey-dev/latchkey/internal/engine/rotation"
	"github.com/latchkey-dev/latchkey/internal/kube/platform"
)

// Of is the hook as addon-operator takes it. Each has its own queue.
func Of(h binding.Hook, on platform.Platform) *gohook.HookConfig {
	config := &gohook.HookConfig{Queue: "/modules/" + binding.Module + "/" + h.Name}
	for _, spec := range h.Watches(on) {
		watch := watchOf(spec, on.Namespace)
		watch.WaitForSynchronization = new(false)
		// A hook that writes values runs before Helm anyway.
		watch.ExecuteHookOnSynchronization = new(h.When == binding.Ticking)
		config.Kubernetes = append(config.Kubernetes, watch)
	}
	switch h.When {
	case binding.OnStartup:
		config.OnStartup = &gohook.OrderedConfig{Order: 10}
	case binding.BeforeHelm:
		config.OnBeforeHelm = &gohook.OrderedConfig{Order: 10}
		if on.MayCloseKubeSystem {
			// No event says that it has been opened.
			config.Schedule, config.AllowFailure = []gohook.ScheduleConfig{{Name: "recheck", Crontab: "*/30 * * * * *"}}, true
		}
	case binding.AfterDelete:
		config.OnAfterDeleteHelm = &gohook.OrderedConfig{Order: 10}
	case binding.Ticking:
		config.Schedule = []gohook.ScheduleConfig{{Name: "tick", Crontab: fmt.Sprintf("*/%d * * * * *", rotation.Tick/time.Second)}}
		// The next tick is the retry. Otherwise a failure would block the queue.
		config.AllowFailure = true
		config.Settings = &gohook.HookConfigSettings{EnableSchedulesOnStartup: true}
	}
	return config
}

func watchOf(s binding.Spec, moduleNamespace string) gohook.KubernetesConfig {
	config := gohook.KubernetesConfig{
		Name: s.Name, ApiVersion: s.Kind.GroupVersion().String(), Kind: s.Kind.Kind,
		LabelSelector: s.Labels, ExecuteHookOnEvents: new(!s.Quiet),
		FilterFunc: func(object *unstructured.Unstructured) (gohook.FilterResult, error) { return s.Filter(object), nil },
	}
	if s.Namespace != "" {
		config.NamespaceSelector = &types.NamespaceSelector{NameSelector: &types.NameSelector{MatchNames: []string{s.Namespace.In(moduleNamespace)}}}
	}
	if s.Named != "" {
		config.NameSelector = &types.NameSelector{MatchNames: []string{s.Named}}
	}
	if len(s.Fields) > 0 {
		config.FieldSelector = &types.FieldSelector{}
		for _, field := range slices.Sorted(maps.Keys(s.Fields)) {
			config.FieldSelector.MatchExpressions = append(config.FieldSelector.MatchExpressions,
				types.FieldSelectorRequirement{Field: field, Operator: "Equals", Value: s.Fields[field]})
		}
	}
	return config
}
