package hooks

import (
	"cmp"
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/latchkey-dev/latchkey/internal/bootstrap"
	"github.com/latchkey-dev/latchkey/internal/hook"
	"github.com/latchkey-dev/latchkey/internal/kube"
)

// Discovery writes the values that the templates need.
var Discovery = hook.Hook{
	Name:     "discovery",
	Bindings: slices.Concat(hook.ClusterBindings, monitoringBindings(), []hook.Watch{nodeGroups}),
	When:     hook.BeforeHelm,
	Handle:   discover,
}

// monitoring has the kinds in which the templates can render alerts and the dashboard.
var monitoring = []kube.Foreign{
	foreign("monitoring.coreos.com", "PrometheusRule", "prometheusrules"),
	foreign("monitoring.coreos.com", "PodMonitor", "podmonitors"),
	foreign("deckhouse.io", "CustomPrometheusRules", "customprometheusrules"),
	foreign("deckhouse.io", "GrafanaDashboardDefinition", "grafanadashboarddefinitions"),
}

func foreign(group, kind, plural string) kube.Foreign {
	return kube.Foreign{GroupKind: schema.GroupKind{Group: group, Kind: kind}, CRD: plural + "." + group, Versions: []string{"v1"}}
}

func monitoringBindings() (watches []hook.Watch) {
	for _, kind := range monitoring {
		watches = append(watches, hook.Definition(kind))
	}
	return watches
}

type nodeGroupValue struct {
	Name       string `json:"name"`
	SecretName string `json:"secretName"`
}

type clusterValue struct {
	Server   string   `json:"server"`
	CAHashes []string `json:"caHashes"`
}

func discover(_ context.Context, in *hook.Input) error {
	if err := in.Settings.Check(); err != nil {
		in.Log.Error(err.Error())
	}
	// Read as Helm will, so that a mistake in another setting costs no reader its rights.
	readers := in.Values.Get("latchkey.nodeTokens.readers").Map()
	// Only groups with readers, or every new group would start a Helm run.
	groups := []nodeGroupValue{}
	for _, group := range nodeGroups.All(in) {
		if len(readers[group.Name].Array()) > 0 {
			groups = append(groups, nodeGroupValue{group.Name, bootstrap.Credential(group.Source, in.Namespace).Secret.Name})
		}
	}
	slices.SortFunc(groups, func(a, b nodeGroupValue) int { return cmp.Compare(a.Name, b.Name) })
	in.Values.Set("latchkey.internal.nodeGroups", groups)

	apis := []string{}
	for _, kind := range monitoring {
		if served := hook.Definition(kind).One(in); !served.Empty() {
			apis = append(apis, served.GroupVersion().String()+"/"+served.Kind)
		}
	}
	in.Values.Set("latchkey.internal.apis", apis)
	in.Values.Set("latchkey.internal.namespace", in.Namespace)

	endpoint, _ := in.Cluster().Endpoint()
	in.Values.Set("latchkey.internal.cluster", clusterValue{endpoint.Server, endpoint.CA.Hashes()})
	return nil
}
