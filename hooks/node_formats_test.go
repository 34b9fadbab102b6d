package hooks

import (
	"bytes"
	"encoding/base64"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/latchkey-dev/latchkey/internal/kube/platform"
	"github.com/latchkey-dev/latchkey/testing/deckhouse"
	"github.com/latchkey-dev/latchkey/testing/harness"
)

const theirToken = "theirs.0123456789abcdef"

// inDeckhouse moves a fresh harness to that platform, where these policies are known to be in force too.
func inDeckhouse(h *harness.Harness, policies ...string) *harness.Harness {
	h.Platform = platform.Deckhouse
	for _, name := range policies {
		h.Apply(enforcedInDeckhouse(name, "2030-01-01T11:59:59Z"))
	}
	return h
}

func enforcedInDeckhouse(name, since string) string {
	return strings.ReplaceAll(enforcedSince(name, since), "namespace: latchkey", "namespace: d8-latchkey")
}

func deckhouseNodes(t *testing.T, scripts ...*corev1.Secret) *harness.Harness {
	h := inDeckhouse(nodes(t, worker("")), joinPolicy)
	for _, script := range scripts {
		h.Put(script)
	}
	return h
}

func workerScript(token string) *corev1.Secret {
	return deckhouse.JoinScript("worker", token, "198.51.100.2:6443", "198.51.100.1:6443")
}

func edited(script *corev1.Secret, old, replacement string) *corev1.Secret {
	script.Data["bootstrap.sh"] = bytes.ReplaceAll(script.Data["bootstrap.sh"], []byte(old), []byte(replacement))
	return script
}

func TestInDeckhouseTheScriptIsNodeManagersWithLatchkeysToken(t *testing.T) {
	twice := func(token string) *corev1.Secret {
		return edited(workerScript(token), "chmod 0600", "echo "+token+"; chmod 0600")
	}
	h := deckhouseNodes(t, twice(theirToken)).Run()
	join := joinWorker(h)
	require.Equal(t, string(twice(token(join)).Data["bootstrap.sh"]), string(join.Data["join.sh"]))
	require.ElementsMatch(t, strings.Fields("token server ca.crt ca-cert-hash bootstrap-kubeconfig join.sh"), slices.Collect(maps.Keys(join.Data)))
	require.Contains(t, string(h.Secrets(corev1.SecretTypeBootstrapToken)[0].Data["auth-extra-groups"]), "system:bootstrappers:d8-node-manager")
	require.Empty(t, h.Warnings("worker"))
	require.Empty(t, h.Run().Writes)
}

func TestNodeManagersNewTokenRotatesNothingAndItsNewScriptDoes(t *testing.T) {
	h := deckhouseNodes(t, workerScript(theirToken)).Run()
	first := joinWorker(h)
	h.Put(workerScript("second.0123456789abcdef"))
	require.Equal(t, first, joinWorker(h.Settle()))

	h.Put(deckhouse.JoinScript("worker", theirToken, "198.51.100.1:6443", "198.51.100.3:6443"))
	require.Contains(t, string(joinWorker(h.Run()).Data["join.sh"]), "198.51.100.3")
	require.True(t, h.LogsIn(token(first)))
}

func TestNoScriptIsPublishedThatCannotWorkOrHasNodeManagersToken(t *testing.T) {
	unlabelled := workerScript(theirToken)
	delete(unlabelled.Labels, "heritage")
	with := func(line string) *corev1.Secret {
		return edited(workerScript(theirToken), "chmod 0600", line+"\nchmod 0600")
	}
	for _, tc := range []struct {
		name   string
		script *corev1.Secret
		saying string
	}{
		{"only another group's", deckhouse.JoinScript("other", theirToken), "has no Secret d8-cloud-instance-manager/manual-bootstrap-for-worker"},
		{"one that Deckhouse did not make", unlabelled, "has no Secret"},
		{"no interpreter", edited(workerScript(theirToken), "#!", "# "), "is no script"},
		{"the token in another file", edited(workerScript(theirToken), "bootstrap-token", "token"), "does not write a token"},
		{"no token", workerScript("<<BOOTSTRAP_TOKEN>>"), "does not write a token"},
		{"its private half alone", with("echo 0123456789abcdef"), "cannot replace"},
		{"the token in base64", with(base64.StdEncoding.EncodeToString([]byte("a" + theirToken))), "cannot replace"},
		{"a second token", with("echo second.aaaaaaaaaaaaaaaa"), "cannot replace"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			h := deckhouseNodes(t, tc.script).Settle()
			require.NotContains(t, joinWorker(h).Data, "join.sh")
			require.True(t, h.LogsIn(token(joinWorker(h))))
			require.Regexp(t, "^NoJoinScript: .*"+tc.saying+".*\n$", h.Warnings("worker"))
			require.Equal(t, 1.0, h.Gauge("latchkey_credential_problem")["worker"])

			h.Put(workerScript(theirToken))
			require.Contains(t, joinWorker(h.Run()).Data, "join.sh")
			require.Empty(t, h.Gauge("latchkey_credential_problem"))
		})
	}
}

// On any other cluster, whoever can make a namespace could have written it.
func TestOutsideDeckhouseNodeManagersSecretIsNotBelieved(t *testing.T) {
	h := nodes(t, worker(""))
	h.Put(workerScript(theirToken))
	require.Contains(t, string(joinWorker(h.Run()).Data["join.sh"]), "kubeadm join")
}

func TestInDeckhouseNoRequestIsLeftPending(t *testing.T) {
	for settings, saying := range map[string]string{
		"nodeTokens: {approval: Manual}": "would stall the platform's own approver",
		"nodeTokens: {tll: 1h}":          "nodeTokens.tll",
	} {
		h := deckhouseNodes(t, workerScript(theirToken)).Run()
		before := joinWorker(h)
		forgetSettings(h)
		require.Contains(t, h.Settings(settings).Run().Warnings("worker"), saying)
		require.Equal(t, before, joinWorker(h))

		h.Put(kubeletRequest(t, h, "a"))
		require.Equal(t, "Denied InvalidSettings", verdict(h.Use(NodeApproval).Run(), "a"))
	}
}

func TestAScriptThatIsGoneForAMomentIsNotLeftOut(t *testing.T) {
	h := deckhouseNodes(t, workerScript(theirToken)).Run().Run()
	h.Stale = true
	h.Delete(workerScript(theirToken))
	require.Contains(t, joinWorker(h.After(time.Hour).Run()).Data, "join.sh")

	h.Stale = false
	h.Put(workerScript(theirToken))
	require.Equal(t, "Due", why(joinWorker(h.Run())))
	require.Contains(t, joinWorker(h).Data, "join.sh")
}
