package rotation

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Records hold this digest for an attempt that failed or is unfinished.
func TestTheDigestOfTermsDoesNotChange(t *testing.T) {
	terms := Terms{
		SourceUID: "a", Identity: "b", Content: "c", Rotate: "d", Revoke: "e",
		Lifetime: Lifetime{TTL: time.Hour, RenewBefore: time.Minute}, Deadline: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC),
	}
	require.Equal(t, "acc389bb0b1aa22990bcde452c0c04a9", terms.Digest())
}
