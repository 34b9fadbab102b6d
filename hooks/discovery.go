package hooks

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	hook "github.com/latchkey-dev/latchkey/internal/binding"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/issuer/bootstrap"
	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/settings"
)

// Discovery writes the values that the templates need. They read no setting themselves, since that may not be in force.
var Discovery = hook.Hook{
	Name:     "discovery",
	Bindings: slices.Concat(hook.ClusterBindings, monitoringBindings(), []hook.Watch{policies, policyBindings}),
	When:     hook.BeforeHelm,
	Handle:   discover,
}

var (
	policies       = hook.Binding[string]{Name: "policies", Kind: kube.Policy, Labels: hook.Labelled("module", hook.Module), Filter: hook.Name}
	policyBindings = hook.Binding[string]{Name: "policy-bindings", Kind: kube.PolicyBinding, Labels: policies.Labels, Filter: hook.Name}
)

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
	Name       string           `json:"name"`
	SecretName string           `json:"secretName"`
	Readers    []rbacv1.Subject `json:"readers"`
}

type joinsValue struct {
	Enabled  bool              `json:"enabled"`
	Approval settings.Approval `json:"approval"`
}

type clusterValue struct {
	Server   string   `json:"server"`
	CAHashes []string `json:"caHashes"`
}

func discover(ctx context.Context, in *hook.Input) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	self := &authenticationv1.SelfSubjectReview{}
	if err := in.API.Create(ctx, self); err != nil {
		return fmt.Errorf("ask the API server who Latchkey is: %w", err)
	}
	in.Values.Set("latchkey.internal.user", self.Status.UserInfo.Username)
	in.Values.Set("latchkey.internal.joins", joinsOf(in.Settings))
	in.Values.Set("latchkey.internal.nodeGroups", groupsWithReaders(in))
	// No template reads this. A change starts the Helm run that puts back a deleted policy, or what was in a deleted namespace.
	in.Values.Set("latchkey.internal.present", len(policies.All(in))+len(policyBindings.All(in))+len(hook.KeptSettings.All(in)))

	apis := []string{}
	for _, kind := range monitoring {
		if served := hook.Definition(kind).One(in); !served.Empty() {
			apis = append(apis, served.GroupVersion().String()+"/"+served.Kind)
		}
	}
	in.Values.Set("latchkey.internal.apis", apis)
	in.Values.Set("latchkey.internal.namespace", in.Namespace)
	in.Values.Set("latchkey.internal.accountNamespace", in.AccountNamespace)

	endpoint, _ := in.Cluster().Endpoint()
	in.Values.Set("latchkey.internal.cluster", clusterValue{endpoint.Server, endpoint.CA.Hashes()})
	return nil
}

// joinsOf lets the tokens that exist go on joining, under the strictest policy, while no settings are in force.
func joinsOf(inForce settings.Settings) joinsValue {
	if inForce.Problem != nil {
		return joinsValue{true, settings.NewNodesOnly}
	}
	return joinsValue{inForce.NodeTokens.Enabled, inForce.NodeTokens.Approval}
}

// groupsWithReaders goes by the settings alone, so that no Helm run depends on the NodeGroup kind.
func groupsWithReaders(in *hook.Input) []nodeGroupValue {
	readers := in.Settings.NodeTokens.Readers
	groups := []nodeGroupValue{}
	for _, name := range slices.Sorted(maps.Keys(readers)) {
		if len(readers[name]) > 0 && len(validation.IsDNS1123Subdomain(name)) == 0 {
			groups = append(groups, nodeGroupValue{name, bootstrap.Credential(record.Source{Name: name}, in.Namespace).Secret.Name, readers[name]})
		}
	}
	return groups
}
