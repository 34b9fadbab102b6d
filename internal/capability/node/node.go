// Package node keeps a bootstrap token and a join Secret for each NodeGroup, and decides
// on the certificate requests that are made with those tokens.
package node

import (
	_ "embed"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/capability"
	"github.com/latchkey-dev/latchkey/internal/capability/node/approval"
	"github.com/latchkey-dev/latchkey/internal/capability/node/join"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/engine/rotation"
	"github.com/latchkey-dev/latchkey/internal/issuer/satoken"
	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/kube/naming"
	"github.com/latchkey-dev/latchkey/internal/kube/nodemanager"
	"github.com/latchkey-dev/latchkey/internal/kube/platform"
	"github.com/latchkey-dev/latchkey/internal/report/reason"
	"github.com/latchkey-dev/latchkey/internal/settings"
)

// Name is the capability's.
const Name v1alpha1.Capability = "node"

// Kind is Deckhouse's NodeGroup.
var Kind = kube.Kind{
	GroupKind: schema.GroupKind{Group: "deckhouse.io", Kind: "NodeGroup"},
	CRD:       "nodegroups.deckhouse.io", Versions: []string{"v1"}, Short: "ng",
}

// crd is not in crds/, where Deckhouse would install it over its own.
//
//go:embed nodegroup-crd.yaml
var crd []byte

// Capability is node tokens.
var Capability = capability.Descriptor{
	Name: Name, Kind: Kind, CRD: crd,
	Hook: tokensHook, Helpers: []capability.Hook{approvalHook}, Values: &values,
	Tokens: &capability.Tokens{
		Sources:   nodeGroups,
		Asks:      func(group *unstructured.Unstructured) bool { asks, _ := wanted(group); return asks },
		Secret:    joinSecret,
		Records:   record.InModule,
		Lifetimes: lifetimes,
		Guard:     &approval.Guarded,
		Try:       capability.TryLogin,
		Describe:  describe,
		Plugin:    capability.Plugin{Tracer: tracer{}, Forecast: forecast, TokenObjects: tokenSecrets, AfterPurge: denyPending},
	},
}

func joinSecret(group record.Source, moduleNamespace string) record.Place {
	return record.Place{Namespace: moduleNamespace, Name: naming.Object("join-" + group.Name)}
}

// Credential identifies the credential of the NodeGroup with this name.
func Credential(group, moduleNamespace string) record.ID {
	named := record.Source{Kind: Kind.Kind, Name: group}
	return record.ID{Capability: Name, Source: named, Secret: joinSecret(named, moduleNamespace)}
}

// lifetimes allows no less than four ticks, the shortest that is sure to be renewed in time.
func lifetimes(s settings.Settings) settings.Policy {
	return s.Policy("nodeTokens", s.NodeTokens.Tokens, 4*rotation.Tick, 0.75).Unless(s.NodeTokens.Unsupported)
}

func describe(group *unstructured.Unstructured, _ satoken.Claims, on platform.Platform) capability.Description {
	groups, rights := join.Groups(group.GetName(), nil), []string{"request a kubelet's certificate", "read what kubeadm join reads"}
	if on.NodeManager {
		groups = append(groups, nodemanager.JoinGroup)
		rights = append(rights, "all else that node-manager's own tokens may, such as read every group's bootstrap bundle")
	}
	return capability.Description{Identity: "the groups " + strings.Join(groups, ", ") + ", and nodeTokens.extraGroups", Rights: rights}
}

func forecast(group *unstructured.Unstructured, under settings.Settings, serverVersion string) (groups []string, stop *reason.Problem) {
	if under.NodeTokens.Approval != settings.Always {
		stop = unguardable(serverVersion)
	}
	return join.Groups(group.GetName(), under.NodeTokens.ExtraGroups), stop
}
