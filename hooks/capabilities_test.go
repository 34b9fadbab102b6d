package hooks

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/yaml"

	"github.com/latchkey-dev/latchkey/internal/capability"
	"github.com/latchkey-dev/latchkey/internal/capability/builtin"
	"github.com/latchkey-dev/latchkey/internal/capability/node"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/testing/extra"
)

func TestADescriptorThatLacksAPartIsRefusedByName(t *testing.T) {
	for want, spoil := range map[string]func(*capability.Descriptor){
		"lacks Kind":                     func(d *capability.Descriptor) { d.Kind.Versions = nil },
		"lacks Hook":                     func(d *capability.Descriptor) { d.Hook.Handle = nil },
		"lacks Sources":                  func(d *capability.Descriptor) { d.Sources = nil },
		"lacks either Secret or Outputs": func(d *capability.Descriptor) { d.Secret = nil },
		"lacks Records":                  func(d *capability.Descriptor) { d.Records = 0 },
		"lacks Plugin.PurgeRemote":       func(d *capability.Descriptor) { d.Records = record.ForRemote },
		"lacks Lifetimes; Try; Describe": func(d *capability.Descriptor) { d.Lifetimes, d.Try, d.Describe = nil, nil, nil },
		"shares its name":                func(d *capability.Descriptor) { d.Name = node.Name },
	} {
		d := extra.Capability
		d.Tokens = new(*d.Tokens)
		spoil(&d)
		func() {
			defer func() { require.Contains(t, recover(), want) }()
			builtin.List.With(d)
		}()
	}
}

// These are the lists that a descriptor cannot reach, because they are not Go.
func TestTheManifestsCoverEveryCapability(t *testing.T) {
	manifests, err := os.ReadFile("../deploy/rbac.yaml")
	require.NoError(t, err)
	var role rbacv1.ClusterRole
	require.NoError(t, yaml.Unmarshal([]byte(strings.Split(string(manifests), "\n---\n")[1]), &role))
	for _, kind := range builtin.List.Kinds() {
		require.True(t, slices.ContainsFunc(role.Rules, func(rule rbacv1.PolicyRule) bool {
			return slices.Contains(rule.APIGroups, kind.Group) && slices.Contains(rule.Resources, kind.Plural()) && slices.Contains(rule.Verbs, "list")
		}), "deploy/rbac.yaml gives no right to list %s", kind.CRD)
		if kind.Own() {
			require.Contains(t, ownCRDs(), kind.CRD)
			require.Contains(t, string(manifests), kind.CRD, "deploy/rbac.yaml gives no right to update it")
			require.Contains(t, string(manifests), kind.Plural()+"/status")
		}
	}
}
