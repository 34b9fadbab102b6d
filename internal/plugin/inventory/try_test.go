package inventory

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/latchkey-dev/latchkey/internal/capability/builtin"
	"github.com/latchkey-dev/latchkey/internal/kube/secret"
)

func TestATokenOfAnUnknownCapabilityGetsNoVerdict(t *testing.T) {
	_, err := Reader{Capabilities: builtin.List}.Works(t.Context(), "newer", secret.New("token"))
	require.EqualError(t, err, `this plugin does not know the capability "newer": upgrade it`)
}
