// Package registration turns an entrypoint Secret into a Registration with Secrets of its own. It calls no vendor.
package registration

import (
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/capability"
	"github.com/latchkey-dev/latchkey/internal/kube"
)

// Kind is Registration.
var Kind = kube.Kind{
	GroupKind: schema.GroupKind{Group: v1alpha1.GroupVersion.Group, Kind: "Registration"},
	CRD:       "registrations.latchkey.dev", Versions: []string{v1alpha1.GroupVersion.Version},
}

// Capability is registrations. It issues no token, so disabling and the plugin leave it alone.
var Capability = capability.Descriptor{Name: "registration", Kind: Kind, Hook: hook}
