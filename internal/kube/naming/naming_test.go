package naming

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/validation"
)

func TestANameThatFitsIsKept(t *testing.T) {
	name := strings.Repeat("a", 253)
	require.Equal(t, name, Object(name))
}

func TestLongNamesStayValidAndDistinct(t *testing.T) {
	for _, stem := range []string{strings.Repeat("a", 253), strings.Repeat("a.", 127), "b" + strings.Repeat("a.", 127)} {
		require.Empty(t, validation.IsDNS1123Subdomain(Object(stem+"x")))
		require.Empty(t, validation.IsValidLabelValue(Label(stem+"x")))
		require.NotEqual(t, Object(stem+"x"), Object(stem+"y"))
	}
}

func TestDigestSeesBoundaries(t *testing.T) {
	require.NotEqual(t, Digest("ab", "c"), Digest("a", "bc"))
}

// Records are found by these names, so they may never change.
func TestUniqueIsStable(t *testing.T) {
	require.Equal(t, "x-facdde7abf1eac5b", Unique("x", "a", "b"))
}
