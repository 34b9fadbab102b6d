package hooks

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/latchkey-dev/latchkey/testing/harness"
)

func TestValuesListOnlyTheGroupsWithReaders(t *testing.T) {
	h := harness.New(t, Discovery, endpoints)
	h.Settings("nodeTokens: {readers: {worker: [{kind: Group, name: ops}], none: [], 'a/b': [{kind: Group, name: ops}]}}").Run()

	require.JSONEq(t, `[{"name": "worker", "secretName": "join-worker", "readers": [{"kind": "Group", "name": "ops"}]}]`, h.Value("latchkey.internal.nodeGroups"))
	require.JSONEq(t, `"https://192.0.2.1:6443"`, h.Value("latchkey.internal.cluster.server"))
	require.JSONEq(t, `"the-hooks"`, h.Value("latchkey.internal.user"))
}
