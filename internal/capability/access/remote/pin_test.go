package remote

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/latchkey-dev/latchkey/internal/engine/credential"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/kube/cluster"
	"github.com/latchkey-dev/latchkey/internal/kube/kubeconfig"
	"github.com/latchkey-dev/latchkey/internal/kube/secret"
	"github.com/latchkey-dev/latchkey/testing/pki"
)

func bundle(t *testing.T) cluster.Bundle {
	authority, err := pki.NewAuthority("test")
	require.NoError(t, err)
	parsed, err := cluster.ParseBundle(string(authority.Cert))
	require.NoError(t, err)
	return parsed
}

func TestANewKubeconfigIsHeldToThePinnedCA(t *testing.T) {
	const here, there = "https://here.example.com", "https://there.example.com"
	ours, theirs := bundle(t), bundle(t)
	for _, tc := range []struct {
		name            string
		pinned, offered cluster.Endpoint
		usable          bool
		alsoNamed       string
	}{
		{"the same one", cluster.Endpoint{Server: here, CA: ours}, cluster.Endpoint{Server: here, CA: ours}, true, ""},
		{"its own CA counts for nothing", cluster.Endpoint{Server: here, CA: ours}, cluster.Endpoint{Server: here, CA: theirs}, true, ""},
		{"another address and CA", cluster.Endpoint{Server: here, CA: ours}, cluster.Endpoint{Server: there, CA: theirs}, false, ""},
		{"another address must be an API server's", cluster.Endpoint{Server: here, CA: ours},
			cluster.Endpoint{Server: there, CA: slices.Concat(ours, theirs)}, true, cluster.InClusterName},
		{"so must another name at the same address", cluster.Endpoint{Server: here, CA: ours},
			cluster.Endpoint{Server: here, TLSServerName: "node-1", CA: ours}, true, cluster.InClusterName},
		{"and another path", cluster.Endpoint{Server: here + "/a", CA: ours}, cluster.Endpoint{Server: here + "/b", CA: ours}, true, cluster.InClusterName},
		{"the system's roots vouch for no other address", cluster.Endpoint{Server: here}, cluster.Endpoint{Server: there}, false, ""},
		{"nor does a pin that is lost", cluster.Endpoint{}, cluster.Endpoint{Server: here, CA: ours}, false, ""},
	} {
		t.Run(tc.name, func(t *testing.T) {
			var known record.Pin
			pin(&known, tc.pinned)
			login, usable := constrain(kubeconfig.Login{Endpoint: tc.offered}, known)
			if require.Equal(t, tc.usable, usable); usable {
				require.Equal(t, tc.pinned.CA.PEM(), login.CA.PEM())
				require.Equal(t, tc.alsoNamed, login.AlsoNamed)
			}
		})
	}
}

func TestOnlyThePinnedProxyCompletesAnEndpoint(t *testing.T) {
	right, wrong := secret.New("http://user:password@proxy"), secret.New("http://other")
	var known record.Pin
	pin(&known, cluster.Endpoint{Server: "https://here.example.com", ProxyURL: right})
	_, whole := endpointOf(known, wrong)
	require.False(t, whole)
	endpoint, whole := endpointOf(known, wrong, right)
	require.True(t, whole)
	require.Equal(t, right.Reveal(), endpoint.ProxyURL.Reveal())

	guessed := endpoint
	guessed.ProxyURL = secret.New("http://user:guess@proxy")
	require.Equal(t, endpoint.Fingerprint(), guessed.Fingerprint(), "a fingerprint gives no password away")
}

// Ledgers hold this digest, so another value would have every target swept on upgrade.
func TestTheDigestOfWhatIsInUseDoesNotChange(t *testing.T) {
	target := &reconciler{View: &credential.View{Records: map[record.Place]*record.Stored{{Name: "1"}: {UID: "b"}, {Name: "2"}: {UID: "a"}}}}
	target.Published = map[record.Place]credential.SecretMeta{target.renewerID().Secret: {ResourceVersion: "7"}}
	require.Equal(t, "edcac74dee2c56555025df8ad9f326d8", target.digestInUse())
}
