// Package gateway keeps what the gateway runs on: its certificate, its configuration, and
// the values for its Deployment and its admission policy. The package login fills its table.
package gateway

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/latchkey-dev/latchkey/internal/capability"
	"github.com/latchkey-dev/latchkey/internal/engine/admission"
	"github.com/latchkey-dev/latchkey/internal/kube/platform"
)

// Capability is the gateway. Its tokens belong to the accesses.
var Capability = capability.Descriptor{Name: "gateway", Hook: hook, Values: &values, OtherGuards: []admission.Guarded{Guarded}}

// Guarded is the policy on the gateway's requests for tokens. Only the gateway could try
// one of those, so the policy also matches a ConfigMap of this name.
var Guarded = admission.Guarded{Kind: "TokenRequest", BuiltIn: true, Probe: func(on platform.Platform) (client.Object, error) {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: on.Namespace, Name: "latchkey-probe"}}, nil
}}
