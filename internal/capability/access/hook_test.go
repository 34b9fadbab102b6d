package access

import (
	"reflect"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
)

// A field that a snapshot lacks would be written again on every run, and lastLogin would start a run for each login.
func TestASnapshotHasAllOfAStatusButTheLastLogin(t *testing.T) {
	reads := strings.Join(Local.Reads, "\n")
	for field := range reflect.TypeFor[v1alpha1.ClusterAccessStatus]().Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if name == "lastLogin" {
			require.NotContains(t, reads, name)
		} else {
			require.Regexp(t, `\.status \|.* \.`+name+`\b`, reads)
		}
	}
}
