package invitation

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/kube/cluster"
	"github.com/latchkey-dev/latchkey/internal/kube/secret"
	"github.com/latchkey-dev/latchkey/internal/settings"
)

// Format is an invitation's Secret.
type Format struct {
	Source   record.Source
	Endpoint cluster.Endpoint
	Settings settings.Invitations
}

// values are those of Fleet's chart fleet-agent.
type values struct {
	APIServerURL                string `json:"apiServerURL"`
	APIServerCA                 string `json:"apiServerCA"`
	Token                       string `json:"token"`
	TokenName                   string `json:"tokenName"`
	ClusterNamespace            string `json:"clusterNamespace"`
	SystemRegistrationNamespace string `json:"systemRegistrationNamespace"`
	// Labels have the token's name again, for an agent before Fleet 0.16. They are no part
	// of the request's Content, so a Secret that lacks them gets them with its next token.
	Labels   map[string]string `json:"labels"`
	Internal struct {
		SystemNamespace string `json:"systemNamespace"`
	} `json:"internal,omitzero"`
}

// Type implements credential.Format.
func (Format) Type() corev1.SecretType { return "fleet.cattle.io/cluster-registration-values" }

// Token implements credential.Format.
func (Format) Token(data map[string][]byte) (secret.Value, error) {
	var published values
	err := yaml.Unmarshal(data["values"], &published)
	return secret.New(published.Token), err
}

// Render implements credential.Format.
func (f Format) Render(_ context.Context, token secret.Value) (map[string][]byte, error) {
	agent := values{
		APIServerURL: f.Endpoint.Server, APIServerCA: string(f.Endpoint.CA.PEM()),
		Token: token.Reveal(), TokenName: tokenName(f.Source),
		ClusterNamespace: f.Source.Namespace, SystemRegistrationNamespace: f.Settings.SystemRegistrationNamespace,
		Labels: map[string]string{v1alpha1.LabelInvitation: tokenName(f.Source)},
	}
	if f.Settings.SystemNamespace != "cattle-fleet-system" {
		agent.Internal.SystemNamespace = f.Settings.SystemNamespace
	}
	encoded, err := yaml.Marshal(agent)
	return map[string][]byte{"values": encoded}, err
}
