package gateway

import (
	"context"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/latchkey-dev/latchkey/internal/binding"
	"github.com/latchkey-dev/latchkey/internal/capability"
	"github.com/latchkey-dev/latchkey/internal/kube/platform"
)

type gatewayValue struct {
	Enabled bool `json:"enabled"`
	allowance
	CertificateSecret string   `json:"certificateSecret"`
	Pod               podValue `json:"pod"`
}

// podValue is what the gateway's pods share with Latchkey's own.
type podValue struct {
	// Owner is the UID of that Deployment.
	Owner            types.UID                     `json:"owner,omitempty"`
	Image            string                        `json:"image,omitempty"`
	ImagePullPolicy  corev1.PullPolicy             `json:"imagePullPolicy,omitempty"`
	ImagePullSecrets []corev1.LocalObjectReference `json:"imagePullSecrets,omitempty"`
	NodeSelector     map[string]string             `json:"nodeSelector,omitempty"`
	Tolerations      []corev1.Toleration           `json:"tolerations,omitempty"`
	SecurityContext  *corev1.PodSecurityContext    `json:"securityContext,omitempty"`
}

var values = capability.Values{Bindings: []binding.Watch{Published, ownPod}, Set: setValues}

// ownPod reads the Deployment, since kustomize and mirrors change an image only where it stands as one.
var ownPod = binding.Binding[podValue]{
	Name: "own-deployment", Kind: appsv1.SchemeGroupVersion.WithKind("Deployment"), Namespace: binding.InModule, Named: binding.Module,
	If: func(on platform.Platform) bool { return on.OwnDeployment },
	Reads: binding.Reads{
		".metadata.uid",
		".spec.template.spec | .imagePullSecrets, .nodeSelector, .tolerations, .securityContext",
		".spec.template.spec.containers[] | .name, .image, .imagePullPolicy",
	},
	Filter: binding.Typed(filterOwnPod),
}

func filterOwnPod(deployment *appsv1.Deployment) (podValue, bool) {
	pod := deployment.Spec.Template.Spec
	own := slices.IndexFunc(pod.Containers, func(c corev1.Container) bool { return c.Name == binding.Module })
	if own < 0 {
		return podValue{}, false
	}
	return podValue{
		Owner: deployment.UID, Image: pod.Containers[own].Image, ImagePullPolicy: pod.Containers[own].ImagePullPolicy, ImagePullSecrets: pod.ImagePullSecrets,
		NodeSelector: pod.NodeSelector, Tolerations: pod.Tolerations, SecurityContext: pod.SecurityContext,
	}, true
}

func setValues(_ context.Context, in *binding.Input) error {
	value := gatewayValue{allowance: allowance{Audiences: []string{}}}
	if in.Settings.Problem == nil && in.Settings.Gateway.Enabled {
		config := in.Settings.GatewayConfig()
		value = gatewayValue{
			Enabled: true, allowance: allowance{int64(config.TTL.Seconds()), Published.One(in).audiences()},
			CertificateSecret: config.CertificateSecret, Pod: ownPod.One(in),
		}
	}
	in.Values.Set("latchkey.internal.gateway", value)
	return nil
}
