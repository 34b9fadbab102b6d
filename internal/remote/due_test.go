package remote

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/latchkey-dev/latchkey/internal/credential"
	"github.com/latchkey-dev/latchkey/internal/record"
)

// Ledgers hold this digest, so another value would have every target visited on upgrade.
func TestTheDigestOfWhatIsInUseDoesNotChange(t *testing.T) {
	target := &Target{Run: &credential.Run{}, Anchors: []credential.Anchor{{UID: "b"}, {UID: "a"}}}
	target.Published = map[record.Place]credential.Sighting{target.renewerID().Secret: {ResourceVersion: "7"}}
	require.Equal(t, "edcac74dee2c56555025df8ad9f326d8", target.inUse())
}
