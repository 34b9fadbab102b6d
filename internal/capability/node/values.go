package node

import (
	"context"
	"maps"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/latchkey-dev/latchkey/internal/binding"
	"github.com/latchkey-dev/latchkey/internal/capability"
	"github.com/latchkey-dev/latchkey/internal/settings"
)

type nodeGroupValue struct {
	Name       string           `json:"name"`
	SecretName string           `json:"secretName"`
	Readers    []rbacv1.Subject `json:"readers"`
}

type joinsValue struct {
	// Enabled is also false where kube-system is closed.
	Enabled  bool              `json:"enabled"`
	Approval settings.Approval `json:"approval"`
}

var values = capability.Values{Bindings: []binding.Watch{joinRights}, Set: setValues}

func setValues(ctx context.Context, in *binding.Input) error {
	joins := joinsOf(in.Settings)
	if joins.Enabled {
		closed, err := kubeSystemClosed(ctx, in)
		if err != nil {
			return err
		}
		joins.Enabled = closed == nil
	}
	in.Values.Set("latchkey.internal.joins", joins)
	in.Values.Set("latchkey.internal.nodeGroups", groupsWithReaders(in))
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
