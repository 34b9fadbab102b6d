package hooks

import (
	"context"
	"fmt"
	"slices"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/latchkey-dev/latchkey/internal/binding"
	"github.com/latchkey-dev/latchkey/internal/binding/watch"
	"github.com/latchkey-dev/latchkey/internal/capability"
	"github.com/latchkey-dev/latchkey/internal/kube"
)

// discovery writes the values that the templates need. They read no setting themselves, since that may not be in force.
func discovery(capabilities capability.List) binding.Hook {
	watches := slices.Concat(watch.ClusterBindings, monitoringBindings(), []binding.Watch{policies, policyBindings})
	for _, d := range capabilities {
		if d.Values != nil {
			watches = append(watches, d.Values.Bindings...)
		}
	}
	return binding.Hook{
		Name:     "discovery",
		Bindings: watches,
		When:     binding.BeforeHelm,
		Handle:   func(ctx context.Context, in *binding.Input) error { return discover(ctx, in, capabilities) },
	}
}

var (
	policies       = binding.Binding[string]{Name: "policies", Kind: kube.Policy, Labels: binding.Labelled("module", binding.Module), Filter: binding.Name}
	policyBindings = binding.Binding[string]{Name: "policy-bindings", Kind: kube.PolicyBinding, Labels: policies.Labels, Filter: binding.Name}
)

// monitoring has the kinds in which the templates can render alerts and the dashboard.
var monitoring = []kube.Kind{
	foreign("monitoring.coreos.com", "PrometheusRule", "prometheusrules"),
	foreign("monitoring.coreos.com", "PodMonitor", "podmonitors"),
	foreign("deckhouse.io", "CustomPrometheusRules", "customprometheusrules"),
	foreign("deckhouse.io", "GrafanaDashboardDefinition", "grafanadashboarddefinitions"),
}

func foreign(group, kind, plural string) kube.Kind {
	return kube.Kind{GroupKind: schema.GroupKind{Group: group, Kind: kind}, CRD: plural + "." + group, Versions: []string{"v1"}}
}

func monitoringBindings() (watches []binding.Watch) {
	for _, kind := range monitoring {
		watches = append(watches, binding.Definition(kind))
	}
	return watches
}

type clusterValue struct {
	Server   string   `json:"server"`
	CAHashes []string `json:"caHashes"`
}

func discover(ctx context.Context, in *binding.Input, capabilities capability.List) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	self := &authenticationv1.SelfSubjectReview{}
	if err := in.API.Create(ctx, self); err != nil {
		return fmt.Errorf("ask the API server who Latchkey is: %w", err)
	}
	in.Values.Set("latchkey.internal.user", self.Status.UserInfo.Username)
	for _, d := range capabilities {
		if d.Values == nil {
			continue
		}
		if err := d.Values.Set(ctx, in); err != nil {
			return err
		}
	}
	// No template reads this. A change starts the Helm run that puts back a deleted policy, or what was in a deleted namespace.
	in.Values.Set("latchkey.internal.present", len(policies.All(in))+len(policyBindings.All(in))+len(binding.KeptSettings.All(in)))

	apis := []string{}
	for _, kind := range monitoring {
		if served := binding.Definition(kind).One(in); !served.Empty() {
			apis = append(apis, served.GroupVersion().String()+"/"+served.Kind)
		}
	}
	in.Values.Set("latchkey.internal.apis", apis)
	in.Values.Set("latchkey.internal.namespace", in.Namespace)
	in.Values.Set("latchkey.internal.accountNamespace", in.AccountNamespace)

	endpoint, _ := watch.Cluster(in).Endpoint()
	in.Values.Set("latchkey.internal.cluster", clusterValue{endpoint.Server, endpoint.CA.Hashes()})
	return nil
}
