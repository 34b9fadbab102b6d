// Package invitation serves each ClusterInvitation: its rights, its deadline, and the values that Fleet's agent takes.
package invitation

import (
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/capability"
	"github.com/latchkey-dev/latchkey/internal/engine/admission"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/issuer/satoken"
	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/kube/platform"
	"github.com/latchkey-dev/latchkey/internal/settings"
)

// Name is the capability's.
const Name v1alpha1.Capability = "invitation"

var (
	// Kind is ClusterInvitation.
	Kind = kube.Kind{
		GroupKind: schema.GroupKind{Group: v1alpha1.GroupVersion.Group, Kind: "ClusterInvitation"},
		CRD:       "clusterinvitations.latchkey.dev", Versions: []string{v1alpha1.GroupVersion.Version}, Namespaced: true, Short: "invitation",
	}
	// RegistrationKind is what Fleet's agent creates.
	RegistrationKind = kube.Kind{
		GroupKind: schema.GroupKind{Group: "fleet.cattle.io", Kind: "ClusterRegistration"},
		CRD:       "clusterregistrations.fleet.cattle.io", Versions: []string{"v1alpha1"}, Namespaced: true,
	}
	// ClusterKind is what Fleet makes for each cluster that has registered.
	ClusterKind = kube.Kind{
		GroupKind: schema.GroupKind{Group: "fleet.cattle.io", Kind: "Cluster"},
		CRD:       "clusters.fleet.cattle.io", Versions: []string{"v1alpha1"}, Namespaced: true,
	}
)

// guarded is ClusterInvitation as a kind with an admission policy.
var guarded = admission.Guarded{Kind: Kind.Kind, Probe: func(on platform.Platform) (client.Object, error) {
	return &v1alpha1.ClusterInvitation{ObjectMeta: metav1.ObjectMeta{Namespace: on.Namespace}}, nil
}}

// Capability is invitations.
var Capability = capability.Descriptor{
	Name: Name, Kind: Kind, OtherKinds: []kube.Kind{RegistrationKind, ClusterKind}, Hook: hook,
	Tokens: &capability.Tokens{
		Sources: invitations,
		Secret: func(of record.Source, _ string) record.Place {
			return record.Place{Namespace: of.Namespace, Name: of.Name}
		},
		Records:   record.InModule,
		Lifetimes: lifetimes,
		Guard:     &guarded,
		Accounts:  names,
		Try:       capability.TryLogin,
		Describe:  describe,
		Plugin:    capability.Plugin{Ended: ended},
	},
}

// lifetimes allows any ttl, which the CRD always sets, because the token is revoked at the deadline.
func lifetimes(s settings.Settings) settings.Policy {
	return s.Policy("invitations", settings.Tokens{Enabled: s.Invitations.Enabled, TTL: "24h"}, 0, 0.5)
}

func describe(object *unstructured.Unstructured, _ satoken.Claims, _ platform.Platform) capability.Description {
	return capability.Description{Rights: []string{
		"create ClusterRegistrations in " + object.GetNamespace(), "read the answers to the clusters that it has admitted",
	}}
}

func ended(object *unstructured.Unstructured, now time.Time) error {
	if invite, _ := filterInvitation(object); invite.Stored.ended(now) {
		return fmt.Errorf("it ended at %s, and gets no token: to extend it, raise spec.ttl", invite.Stored.Deadline.Format(time.RFC3339))
	}
	return nil
}
