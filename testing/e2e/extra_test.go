package e2e

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/latchkey-dev/latchkey/internal/capability"
	"github.com/latchkey-dev/latchkey/testing/controlplane"
	"github.com/latchkey-dev/latchkey/testing/extra"
	"github.com/latchkey-dev/latchkey/testing/tools"
)

// withExtra has the cluster run the programs that also have the capability in testing/extra.
func (c cluster) withExtra() {
	dir := c.t.TempDir()
	built := filepath.Join(dir, "latchkey")
	require.NoError(c.t, tools.Run(c.t.Context(), "go", "build", "-o", built, "./testing/extra/program"))
	c.pluginPath = filepath.Join(dir, "kubectl-latchkey")
	require.NoError(c.t, os.Link(built, c.pluginPath))
	if !inDeckhouse {
		c.host = controlplane.Standalone(built, host.Flags...)
		return
	}
	module := filepath.Join(dir, "modules", filepath.Base(bundleDir))
	executable := filepath.Join(module, "hooks", "latchkey-hooks")
	require.NoError(c.t, errors.Join(os.CopyFS(module, os.DirFS(bundleDir)), os.Rename(built, executable)))
	var err error
	c.host, err = hostOf(filepath.Dir(module))
	require.NoError(c.t, err)
	c.host.Env = []string{"LOG_LEVEL=debug"}
}

func TestAnExtraCapabilityTakesOnlyItsDescriptor(t *testing.T) {
	t.Parallel()
	c := newCluster(t, controlplane.Options{})
	c.withExtra()
	subjects := c.subjects(capability.List{extra.Capability})
	keepsThePromises(c, subjects)
	badge := subjects[0]

	c.step("status, describe and the metrics have it", func(c cluster) {
		require.Regexp(c.t, `badge/badge +lobby/badge-badge +Ready`, c.plugin("status -A"))
		require.Regexp(c.t, `badge/blocked-badge +\S+ +SecretConflict`, c.plugin("status -n lobby"))
		require.Regexp(c.t, `Rights: +log in, and nothing more`, c.plugin("describe badge/badge -n lobby"))
		c.eventually("its gauge", func() bool { return c.metric("latchkey_credential_ready", `secret="lobby/badge-badge"`) == 1 })
	})
	c.eventually("the log to say why it is skipped", func() bool {
		log, err := os.ReadFile(c.latchkey.Log)
		return err == nil && strings.Contains(string(log), "skipped: nothing is due")
	})
	c.step("it is rotated, traced and revoked", drill("badge/badge -n lobby", cluster.logsIn))
	c.step("disabling revokes it", func(c cluster) {
		held := badge.published(c)
		require.True(c.t, c.works(held))
		c.setEnabled(false)
		c.awaitRefused(token(held))
	})
	c.step("purge removes it", func(c cluster) {
		c.stop()
		require.Contains(c.t, c.plugin("purge --yes"), "Nothing that Latchkey issued is left")
		require.Nil(c.t, c.findSecret("lobby", "badge-badge"))
	})
}
