// Package workload keeps a ServiceAccount token beside each Istio WorkloadGroup that asks for one.
package workload

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/capability"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/issuer/satoken"
	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/kube/naming"
	"github.com/latchkey-dev/latchkey/internal/kube/platform"
	"github.com/latchkey-dev/latchkey/internal/report/reason"
	"github.com/latchkey-dev/latchkey/internal/settings"
)

// Name is the capability's.
const Name v1alpha1.Capability = "workload"

// Kind is Istio's WorkloadGroup.
var Kind = kube.Kind{
	GroupKind: schema.GroupKind{Group: "networking.istio.io", Kind: "WorkloadGroup"},
	CRD:       "workloadgroups.networking.istio.io", Versions: []string{"v1", "v1beta1", "v1alpha3"}, Namespaced: true, Short: "wg",
}

// Capability is workload tokens.
var Capability = capability.Descriptor{
	Name: Name, Kind: Kind, Hook: hook,
	Tokens: &capability.Tokens{
		Sources:   workloadGroups,
		Asks:      func(group *unstructured.Unstructured) bool { return group.GetLabels()[v1alpha1.LabelToken] == "true" },
		Secret:    tokenSecret,
		Records:   record.BesideSecret,
		Lifetimes: lifetimes,
		Try:       capability.TryReview,
		Describe:  describe,
		Plugin:    capability.Plugin{Forecast: forecast},
	},
}

func tokenSecret(group record.Source, _ string) record.Place {
	return record.Place{Namespace: group.Namespace, Name: naming.Object(group.Name + "-token")}
}

// Credential identifies the credential of a WorkloadGroup.
func Credential(group record.Source) record.ID { return Capability.ID(group, tokenSecret(group, "")) }

func lifetimes(s settings.Settings) settings.Policy {
	return s.Policy("workloadTokens", s.WorkloadTokens.Tokens, settings.MinBoundTTL, 0.5)
}

func describe(_ *unstructured.Unstructured, claims satoken.Claims, _ platform.Platform) capability.Description {
	rights := []string{"none in the API server"}
	for _, audience := range claims.Audiences {
		rights = append(rights, "prove that identity to "+audience)
	}
	return capability.Description{Rights: rights}
}

func forecast(object *unstructured.Unstructured, under settings.Settings, _ string) ([]string, *reason.Problem) {
	group, _ := filterWorkloadGroup(object)
	return Audiences(under.WorkloadTokens, group.Source, group.Audiences)
}
