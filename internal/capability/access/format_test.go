package access

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/kube/secret"
)

func TestAnUnknownFormatIsNotTakenForAKubeconfig(t *testing.T) {
	const want = `the format "Newer" is not known to this release`
	format := Format{Name: "ci", Output: v1alpha1.Output{LocalOutput: v1alpha1.LocalOutput{Format: "Newer"}}}

	data, err := format.Render(t.Context(), secret.New("token"))
	require.EqualError(t, err, want)
	require.Empty(t, data)

	_, err = format.Token(nil)
	require.EqualError(t, err, want)
}
