package hooks

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/latchkey-dev/latchkey/internal/kube/platform"
	"github.com/latchkey-dev/latchkey/testing/harness"
	"github.com/latchkey-dev/latchkey/testing/pki"
)

const lower, higher = "https://192.0.2.1:6443", "https://192.0.2.2:6443"

// guessing has a group, and two API servers of which these answer. No address has been chosen yet.
func guessing(t *testing.T, answering ...string) *harness.Harness {
	h := nodes(t, worker(""), moduleNamespace)
	for name := range ownCRDs() {
		h.Apply(servedCRD(name, "v1alpha1"))
	}
	h.Remove(guessed("latchkey"))
	h.Answering = answering
	return h
}

// guess runs the hook that chooses the address, and then one that uses it.
func guess(h *harness.Harness) *corev1.Secret {
	return joinWorker(h.Use(Installation).Settle().Use(NodeTokens).Settle())
}

func TestAnAddressThatAnswersIsTakenAndShownAsAGuess(t *testing.T) {
	h := guessing(t, higher)
	require.Nil(t, joinWorker(h.Run()), "nothing is published at an address that has not been tried")
	require.Equal(t, higher, string(guess(h).Data["server"]))
	require.Regexp(t, "^AddressGuessed: .*"+higher+".*cluster.externalURL\n$", h.Warnings("addon-operator"))
}

func TestAGuessIsKeptWhileItAnswersWhateverTheEndpointSliceSays(t *testing.T) {
	h := guessing(t, higher)
	before := guess(h)
	h.Answering = []string{lower, higher}
	require.Equal(t, before, guess(h))
	h.Apply(strings.Replace(endpointSlice, "{addresses: [192.0.2.2]}, ", "", 1))
	require.Equal(t, before, guess(h))
	require.Empty(t, h.Use(Installation).Run().Writes)

	h.Answering = []string{lower}
	require.Equal(t, lower, string(guess(h).Data["server"]))
}

func TestWithNoAnswerNothingIsPublishedAndTheReturnReissuesNothing(t *testing.T) {
	h := guessing(t)
	require.Nil(t, guess(h))
	require.Contains(t, h.Warnings("worker"), "NoClusterAddress: no API server answers")

	h.Answering = []string{higher}
	before := guess(h)
	h.Answering = nil
	require.Equal(t, before, guess(h.After(time.Minute)))
	require.Equal(t, 1.0, h.Gauge("latchkey_credential_problem")["worker"])
	h.Answering = []string{lower, higher}
	require.Equal(t, before, guess(h))
}

func TestAStatedAddressEndsTheGuess(t *testing.T) {
	h := guessing(t, lower)
	guess(h)
	require.Equal(t, "https://api.example.com", string(guess(h.Settings("cluster: {externalURL: 'https://api.example.com'}")).Data["server"]))
	require.Nil(t, harness.Find[corev1.ConfigMap](h, "latchkey", "latchkey-address"))
}

func TestNodeManagersAddressesComeFirstAndOnlyInDeckhouse(t *testing.T) {
	const theirs = "https://198.51.100.2:6443"
	for on, want := range map[platform.Platform]string{platform.Deckhouse: theirs, platform.Standalone("latchkey"): lower} {
		h := guessing(t, lower, theirs)
		h.Platform = on
		h.Apply("{apiVersion: v1, kind: Namespace, metadata: {name: d8-latchkey}}")
		h.Remove(guessed("d8-latchkey"))
		h.Put(workerScript(theirToken))
		require.Equal(t, want, harness.Find[corev1.ConfigMap](h.Use(Installation).Run(), on.Namespace, "latchkey-address").Data["server"])
	}
}

func TestARootThatCannotBeReadIsLeftOutAndReported(t *testing.T) {
	odd, err := pki.NegativeSerial()
	require.NoError(t, err)
	valid := newCA()
	for where, give := range map[string]func(h *harness.Harness, bundle string){
		"cluster.caBundle":           func(h *harness.Harness, bundle string) { h.Settings(fmt.Sprintf("cluster: {caBundle: %q}", bundle)) },
		"ConfigMap kube-root-ca.crt": func(h *harness.Harness, bundle string) { h.Apply(rootCA(bundle)) },
	} {
		for _, bundle := range []string{string(odd) + valid, valid + string(odd)} {
			h := guessing(t, lower)
			give(h, bundle)
			require.Equal(t, valid, string(guess(h).Data["ca.crt"]), where)
			require.Regexp(t, "CertificateSkipped: .*"+where+".*negative serial number", h.Warnings("addon-operator"))
		}
	}
	h := guessing(t, lower).Settings(fmt.Sprintf("cluster: {caBundle: %q}", odd))
	require.Nil(t, guess(h))
	require.Regexp(t, "InvalidSettings: .*cluster.caBundle.*negative serial number", h.Warnings("worker"))
}
