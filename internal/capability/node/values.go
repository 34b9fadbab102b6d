package node

import (
	"maps"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/latchkey-dev/latchkey/internal/binding"
	"github.com/latchkey-dev/latchkey/internal/settings"
)

type nodeGroupValue struct {
	Name       string           `json:"name"`
	SecretName string           `json:"secretName"`
	Readers    []rbacv1.Subject `json:"readers"`
}

type joinsValue struct {
	Enabled  bool              `json:"enabled"`
	Approval settings.Approval `json:"approval"`
}

func setValues(in *binding.Input) {
	in.Values.Set("latchkey.internal.joins", joinsOf(in.Settings))
	in.Values.Set("latchkey.internal.nodeGroups", groupsWithReaders(in))
}

// joinsOf lets the tokens that exist go on joining, under the strictest policy, while no settings are in force.
func joinsOf(inForce settings.Settings) joinsValue {
	if inForce.Problem != nil {
		return joinsValue{true, settings.NewNodesOnly}
	}
	return joinsValue{inForce.NodeTokens.Enabled, inForce.NodeTokens.Approval}
}

// groupsWithReaders goes by the settings alone, so that no Helm run depends on the NodeGroup kind.
func groupsWithReaders(in *binding.Input) []nodeGroupValue {
	readers := in.Settings.NodeTokens.Readers
	groups := []nodeGroupValue{}
	for _, name := range slices.Sorted(maps.Keys(readers)) {
		if len(readers[name]) > 0 && len(validation.IsDNS1123Subdomain(name)) == 0 {
			groups = append(groups, nodeGroupValue{name, Credential(name, in.Namespace).Secret.Name, readers[name]})
		}
	}
	return groups
}
