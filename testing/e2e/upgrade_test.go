package e2e

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/latchkey-dev/latchkey/internal/capability/access/namespaced"
	"github.com/latchkey-dev/latchkey/testing/controlplane"
	"github.com/latchkey-dev/latchkey/testing/fleet"
	"github.com/latchkey-dev/latchkey/testing/tools"
)

// releasedHost builds the last release, from the repository's history.
func releasedHost(t *testing.T) controlplane.Host {
	dir := t.TempDir()
	err := tools.UnpackRelease(t.Context(), dir)
	if errors.Is(err, tools.ErrNoHistory) {
		t.Skip(err)
	}
	require.NoError(t, err)
	if !inDeckhouse {
		require.NoError(t, tools.Run(t.Context(), "make", "-C", dir, "build"))
		earlier := controlplane.Standalone(filepath.Join(dir, "bin", "latchkey"), host.Flags...)
		earlier.Manifests = filepath.Join(dir, "deploy")
		return earlier
	}
	require.NoError(t, tools.Run(t.Context(), "make", "-C", dir, "bundle", "VERSION=v0.1.0"))
	modules := filepath.Join(dir, "dist")
	require.NoError(t, os.Rename(filepath.Join(modules, "latchkey"), filepath.Join(modules, "900-latchkey")))
	earlier, err := hostOf(modules)
	require.NoError(t, err)
	return earlier
}

func TestUpgradingReissuesNothingAndEveryTokenCanStillBeRevoked(t *testing.T) {
	t.Parallel()
	earlier := releasedHost(t)
	c := newFullCluster(t)
	c.namespaces("fleet")
	c.tenant("mesh")
	// Each capability that the release has, has a fixture.
	released := fixtures()
	delete(released, namespaced.Name)
	subjects := slices.Collect(maps.Values(released))
	var err error
	c.latchkey, err = earlier.Start(t.Context(), c.Plane, "{verifyInterval: 15s, nodeTokens: {readers: {node: [{kind: User, name: reader}]}}}")
	require.NoError(t, err)
	c.awaitServing()

	for _, k := range subjects {
		k.ask(c, k.name)
		k.published(c)
	}
	pair{c, c}.independent("remote", viewApps)
	c.entrypoint("vendor", "regCode: %s", c.code())
	c.registration("vendor", "online")
	agents := []*fleet.Agent{c.enrol(c.agent("invitation")), c.enrol(c.agent("invitation"))}
	c.awaitAnswer(agents[0])
	c.awaitAnswer(agents[1])
	// Each credential then has a token that is published, and one before it.
	first := c.labelled("latchkey.dev/credential")
	require.Len(t, first, 7, "five capabilities, and a second remote output with its renewer")
	c.plugin("rotate --all -A")
	var stored []*corev1.Secret
	for i := range first {
		stored = append(stored, c.next(&first[i]))
	}
	c.awaitTicks("remote-access", 1)
	c.stop()
	// A Registration gets its status after it is made, so only now is it as the release left it.
	registration := c.registration("vendor", "online")

	c.start("")
	for i, before := range stored {
		if !movesOnUpgrade(before) {
			continue
		}
		after := c.next(before)
		require.Equal(t, "IdentityChanged", why(after))
		require.Equal(t, before.UID, after.UID)
		c.eventually("the earlier tokens to fail", func() bool { return !c.works(before) && !c.works(&first[i]) })
		require.True(t, c.works(after))
	}
	// This is longer than verifyInterval.
	c.awaitTicks("remote-access", 4)
	for i, before := range stored {
		if !movesOnUpgrade(before) {
			require.Equal(t, before, c.findSecret(before.Namespace, before.Name))
			require.True(t, c.works(before) && c.works(&first[i]), before.Name)
		}
	}
	require.Equal(t, registration, c.registration("vendor", "online"))
	for _, agent := range agents {
		c.awaitAnswer(c.enrol(c.agentFor("invitation", agent.ClientID)))
	}
	old := c.agentFor("invitation", agents[0].ClientID)
	old.Old, old.Labels = true, map[string]string{"latchkey.dev/invitation": old.TokenName}
	c.awaitAnswer(c.enrol(old))
	c.enrol(c.agent("invitation"))
	c.awaitEvent("invitation", "InvitationUsed", "")
	c.kubectl("get", "secret/join-node", "-n", home, "--as=reader")
	c.plugin("status -A --check")
	if inDeckhouse {
		require.Empty(t, c.kubectl("get", "serviceaccounts", "-n", home, "-l", "latchkey.dev/account", "-o=name"))
	}

	c.plugin("revoke --all -A --yes")
	for i, before := range stored {
		c.eventually("every token of "+before.Name+" to fail", func() bool { return !c.works(before) && !c.works(&first[i]) })
		require.True(t, c.works(c.next(before)), before.Name)
	}
	c.step("nothing leaks", nothingLeaks)
}

// movesOnUpgrade is true for what gets a new account or a new group in Deckhouse.
func movesOnUpgrade(published *corev1.Secret) bool {
	moved := []string{"NodeGroup/node", "ClusterAccess/access", "ClusterInvitation/fleet-default/invitation"}
	return inDeckhouse && slices.Contains(moved, published.Annotations["latchkey.dev/source"])
}
