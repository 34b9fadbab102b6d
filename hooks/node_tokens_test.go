package hooks

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/latchkey-dev/latchkey/testing/harness"
)

const joinRBAC = `{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: "d8:latchkey:node-join", namespace: kube-system}}`

const joinPolicy = "certificatesigningrequest.latchkey.dev"

var nodeGroupCRD = servedCRD("nodegroups.deckhouse.io", "v1")

func group(name, nodeType, annotations string) string {
	return fmt.Sprintf(`{apiVersion: deckhouse.io/v1, kind: NodeGroup, metadata: {name: %s, annotations: {%s}}, spec: {nodeType: %s}}`, name, annotations, nodeType)
}

func worker(annotations string) string { return group("worker", "Static", annotations) }

func nodes(t *testing.T, state ...string) *harness.Harness {
	return harness.New(t, NodeTokens, append(state, rootCA(testCA()), endpoints, joinRBAC, nodeGroupCRD, inForce(joinPolicy))...)
}

func joinWorker(h *harness.Harness) *corev1.Secret {
	return h.Secret(h.Platform.Namespace, "join-worker")
}

func TestANewGroupGetsATokenAndAJoinSecret(t *testing.T) {
	h := nodes(t, worker("")).Settings("nodeTokens: {extraGroups: ['system:bootstrappers:extra']}").Run()

	join, stored := joinWorker(h), h.Secrets(corev1.SecretTypeBootstrapToken)[0]
	require.Regexp(t, `^[a-z0-9]{6}\.[a-z0-9]{16}$`, token(join))
	require.Equal(t, "https://192.0.2.1:6443", string(join.Data["server"]))
	require.Equal(t, "2030-01-01T16:00:00Z", join.Annotations["latchkey.dev/expires-at"])
	require.Equal(t, "2030-01-01T16:00:00Z", string(stored.Data["expiration"]))
	require.Equal(t, "system:bootstrappers:extra,system:bootstrappers:latchkey,system:bootstrappers:latchkey:worker", string(stored.Data["auth-extra-groups"]))
	require.Equal(t, map[string]string{"app.kubernetes.io/managed-by": "latchkey", "latchkey.dev/node-group": "worker"}, stored.Labels)
	require.Equal(t, map[string]float64{"worker": 1}, h.Gauge("latchkey_credential_ready"))
}

func TestWhichGroupsGetTokens(t *testing.T) {
	for _, tc := range []struct {
		nodeType, annotations string
		served                bool
	}{
		{"CloudStatic", "", true},
		{"CloudPermanent", "", true},
		{"CloudEphemeral", "", false},
		{"CloudEphemeral", "latchkey.dev/node-token: ' True '", true},
		{"CloudEphemeral", "latchkey.dev/node-token: maybe", false},
		{"Static", "latchkey.dev/node-token: 'false'", false},
	} {
		h := nodes(t, group("worker", tc.nodeType, tc.annotations)).Run()
		require.Equal(t, tc.served, joinWorker(h) != nil, tc)
	}
}

func TestTokensRotateHourlyAndAreDeletedWhenTheyExpire(t *testing.T) {
	h := nodes(t, worker("")).Run()
	first := token(joinWorker(h))

	require.Empty(t, h.After(53*time.Minute).Run().Writes)
	h.After(7 * time.Minute).Run()
	require.Equal(t, "Due", why(joinWorker(h)))
	require.True(t, h.LogsIn(first))

	require.Empty(t, h.After(3*time.Hour-time.Second).Run().Operations)
	require.Equal(t, []string{"delete Secret/kube-system/bootstrap-token-" + first[:6]}, h.After(time.Second).Run().Operations)
}

func TestWhatChangesRotateAndWhatRevoke(t *testing.T) {
	for _, tc := range []struct {
		name    string
		change  func(*harness.Harness)
		reason  string
		revokes bool
	}{
		{"a new CA", func(h *harness.Harness) { h.Apply(rootCA(testCA() + newCA())) }, "SpecChanged", false},
		{"a new address", func(h *harness.Harness) { h.Settings("cluster: {externalURL: 'https://api.example.com/'}") }, "SpecChanged", false},
		{"a longer ttl", func(h *harness.Harness) { h.Apply(worker("latchkey.dev/ttl: 1d")) }, "SpecChanged", false},
		{"a shorter ttl", func(h *harness.Harness) { h.Apply(worker("latchkey.dev/ttl: 1h")) }, "LifetimeReduced", true},
		{"a lower maxTTL", func(h *harness.Harness) { h.Settings("maxTTL: 1h") }, "LifetimeReduced", true},
		{"new groups", func(h *harness.Harness) { h.Settings("nodeTokens: {extraGroups: ['system:bootstrappers:x']}") }, "IdentityChanged", true},
		{"a long revoke value", func(h *harness.Harness) { h.Apply(worker("latchkey.dev/revoke: " + strings.Repeat("é", 99))) }, "RevokeRequested", true},
	} {
		t.Run(tc.name, func(t *testing.T) {
			h := nodes(t, worker("")).Run()
			first := token(joinWorker(h))
			tc.change(h)
			require.Equal(t, tc.reason, why(joinWorker(h.Run())))
			require.True(t, h.LogsIn(token(joinWorker(h))))
			require.Equal(t, !tc.revokes, h.LogsIn(first))
			require.Empty(t, h.Run().Writes)
		})
	}
}

func TestABadEditIsReportedOnceAndKeepsTheToken(t *testing.T) {
	for warning, edited := range map[string]string{
		`"banana" is not a positive duration`:  worker("latchkey.dev/ttl: banana"),
		`shortest that this kind of token can`: worker("latchkey.dev/ttl: 19s"),
		`make it less than the ttl, 4h`:        worker("latchkey.dev/renew-before: 4h"),
		`keeps up to 11 tokens alive`:          worker("latchkey.dev/renew-before: 214m"),
		`latchkey.dev/suspend is "ture"`:       worker("latchkey.dev/suspend: ture"),
		`latchkey.dev/node-token is "flase"`:   worker("latchkey.dev/node-token: flase"),
		`label "a" is invalid`:                 group("worker", "Static, nodeTemplate: {labels: {a: 'b,c=d'}}", ""),
		`correct spec.nodeTemplate`:            group("worker", "Static, nodeTemplate: {labels: {a: 1}}", ""),
	} {
		t.Run(warning, func(t *testing.T) {
			h := nodes(t, worker("")).Run()
			before := joinWorker(h)
			h.Apply(edited)
			require.Contains(t, h.Run().Warnings("worker"), warning)
			require.Equal(t, before, joinWorker(h))
			require.True(t, h.LogsIn(token(before)))
			require.Empty(t, h.After(time.Minute).Run().Writes)
		})
	}
}

func TestTenTokensMayOverlap(t *testing.T) {
	require.NotNil(t, joinWorker(nodes(t, worker("latchkey.dev/renew-before: 213m")).Run()))
}

func TestNoTokenIsIssuedBeforeItsRightsAndItsPolicy(t *testing.T) {
	for _, needed := range append(strings.Split(inForce(joinPolicy), "\n---\n"), joinRBAC) {
		h := nodes(t, worker(""))
		h.Remove(needed)
		require.Nil(t, joinWorker(h.Run()), needed)
		h.Apply(needed)
		require.NotNil(t, joinWorker(h.Run()), needed)
	}
}

func TestNoTokenIsIssuedUntilEveryAPIServerHasThePolicy(t *testing.T) {
	h := nodes(t, worker(""))
	h.Apply(enforcedSince(joinPolicy, "2030-01-01T12:00:01Z"))
	require.Nil(t, joinWorker(h.Run()))
	require.NotNil(t, joinWorker(h.After(time.Second).Run()))
}

func TestADistributionThatSignsWithoutARequestGetsTokensOnlyUnderAlways(t *testing.T) {
	for _, version := range []string{"v1.33.1+k3s1", "v1.32.4+rke2r1"} {
		h := nodes(t, worker("")).Run()
		earlier := token(joinWorker(h))
		h.Version = version
		require.Regexp(t, "CannotGuardJoins: (k3s|rke2) signs .* set nodeTokens.approval to Always", h.Run().Warnings("worker"))
		require.False(t, h.LogsIn(earlier))
		require.Empty(t, h.Settings("nodeTokens: {approval: Manual}").Run().Secrets(corev1.SecretTypeBootstrapToken))
		require.True(t, h.LogsIn(token(joinWorker(h.Settings("nodeTokens: {approval: Always}").Run()))))
	}
}

func TestTheNodeGroupKindMayComeAndGo(t *testing.T) {
	h := nodes(t, worker(""))
	h.Remove(nodeGroupCRD)
	require.Empty(t, h.Run().Writes)

	h.Apply(nodeGroupCRD)
	held := token(joinWorker(h.Run()))
	require.True(t, h.LogsIn(held))

	h.Remove(nodeGroupCRD)
	require.Nil(t, joinWorker(h.Run()))
	require.False(t, h.LogsIn(held))
}

// rotated returns the tokens of a group that was rotated this often, oldest first.
func rotated(h *harness.Harness, times int) []string {
	held := []string{token(joinWorker(h))}
	for i := range times {
		h.Apply(worker(fmt.Sprintf("latchkey.dev/rotate: '%d'", i)))
		held = append(held, token(joinWorker(h.After(time.Second).Run())))
	}
	return held
}

func TestRotatingRetiresTheOldestPastTenTokens(t *testing.T) {
	for times, retired := range map[int]int{9: 0, 10: 1, 20: 11} {
		h := nodes(t, worker("")).Run()
		for i, held := range rotated(h, times) {
			require.Equal(t, i >= retired, h.LogsIn(held), "token %d after %d rotations", i, times)
		}
		require.Len(t, h.Secrets(corev1.SecretTypeBootstrapToken), 10)
	}
}

func TestARotationWaitsForTheOldestTokenToGo(t *testing.T) {
	h := nodes(t, worker("")).Run()
	held := rotated(h, 9)
	h.Refuse = forbid("delete")
	h.Apply(worker("latchkey.dev/rotate: more"))
	require.Contains(t, h.Settle().Warnings("worker"), "to make room for the next")
	require.Len(t, h.Secrets(corev1.SecretTypeBootstrapToken), 10)

	h.Refuse = nil
	h.Apply(worker("latchkey.dev/revoke: '1'"))
	h.Run()
	require.False(t, slices.ContainsFunc(held, h.LogsIn))
}

func TestRotationsThatAreNeverPublishedDoNotRetireThePublishedToken(t *testing.T) {
	h := nodes(t, worker("")).Run()
	h.Refuse = timeOutPublishing
	require.True(t, h.LogsIn(rotated(h, 20)[20]))
	require.Len(t, h.Secrets(corev1.SecretTypeBootstrapToken), 10)
}

func TestALongGroupNameIsCut(t *testing.T) {
	h := nodes(t, group(strings.Repeat("a.", 126)+"a", "Static", "")).Run()
	require.LessOrEqual(t, len(h.Secrets("latchkey.dev/node-join")[0].Name), 253)
	for name := range strings.SplitSeq(string(h.Secrets(corev1.SecretTypeBootstrapToken)[0].Data["auth-extra-groups"]), ",") {
		require.Regexp(t, `^system:bootstrappers:[a-z0-9:-]{0,255}[a-z0-9]$`, name)
	}
	require.Empty(t, h.Run().Writes)
}

func TestAnotherCapabilitysLifetimeHoldsUpNoNodeToken(t *testing.T) {
	for _, settings := range []string{"workloadTokens: {ttl: 5m}", "clusterAccess: {renewBefore: 1w}", "maxTTL: 1m"} {
		require.NotNil(t, joinWorker(nodes(t, worker("")).Settings(settings).Run()), settings)
	}
}

func timeOutPublishing(write string) error {
	if write == "update Secret/latchkey/join-worker" {
		return context.DeadlineExceeded
	}
	return nil
}

func TestAPublishThatKeepsTimingOutPilesUpNoTokens(t *testing.T) {
	h := nodes(t, worker("")).Run().After(time.Hour)
	h.Refuse = timeOutPublishing
	for range 90 {
		h.After(time.Minute).Settle()
	}
	require.Len(t, h.Secrets(corev1.SecretTypeBootstrapToken), 3, "the published one, and one for each renewal that was due")

	h.Refuse = nil
	published := joinWorker(h.After(time.Minute).Run())
	require.True(t, h.After(3*time.Hour).LogsIn(token(published)), "it has renewBefore left")
	require.NotContains(t, h.Warnings("worker"), "LifetimeShortened")
}

// interruptedRotation leaves a token that was made and not published.
func interruptedRotation(t *testing.T) (h *harness.Harness, unfinished *corev1.Secret) {
	h = nodes(t, worker("")).Run()
	first := token(joinWorker(h))
	h.Apply(worker("latchkey.dev/rotate: '1'"))
	h.Refuse = timeOutPublishing
	h.Run().Refuse = nil

	tokens := h.Secrets(corev1.SecretTypeBootstrapToken)
	require.Len(t, tokens, 2)
	return h, &tokens[slices.IndexFunc(tokens, func(s corev1.Secret) bool { return !isToken(first, &s) })]
}

func isToken(token string, stored *corev1.Secret) bool {
	return strings.HasPrefix(token, string(stored.Data["token-id"])+".")
}

func TestAnUnfinishedTokenIsPublishedOnlyOnTheSameTerms(t *testing.T) {
	for rotate, same := range map[string]bool{"1": true, "2": false} {
		h, unfinished := interruptedRotation(t)
		h.Apply(worker("latchkey.dev/rotate: '" + rotate + "'"))
		published := joinWorker(h.Settle())
		require.Equal(t, "RotateRequested", why(published))
		require.Equal(t, same, isToken(token(published), unfinished), rotate)
	}
}

func TestAForeignTokenAtAReservedNameIsNeitherPublishedNorChanged(t *testing.T) {
	h, foreign := interruptedRotation(t)
	foreign.Labels, foreign.Annotations, foreign.OwnerReferences = nil, nil, nil
	h.Put(foreign)
	before := h.Secret(foreign.Namespace, foreign.Name)

	published := joinWorker(h.Settle().After(time.Minute).Settle())
	require.Equal(t, "RotateRequested", why(published))
	require.False(t, isToken(token(published), foreign))
	require.True(t, h.LogsIn(token(published)))
	require.Equal(t, before, h.Secret(foreign.Namespace, foreign.Name))
}
