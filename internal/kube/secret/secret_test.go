package secret

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAValueNeverPrints(t *testing.T) {
	value := New("hunter2")
	holder := struct {
		Exported Value
		hidden   Value
	}{value, value}
	for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q"} {
		require.Equal(t, "[redacted]", fmt.Sprintf(verb, value))
		require.NotContains(t, fmt.Sprintf(verb, holder), "hunter2")
	}
	encoded, err := json.Marshal(holder)
	require.NoError(t, err)
	require.JSONEq(t, `{"Exported":"[redacted]"}`, string(encoded))
	require.Equal(t, "hunter2", value.Reveal())
}

func TestScrub(t *testing.T) {
	require.Equal(t, "denied [redacted] or [redacted]", New("hunter2").Scrub("denied hunter2 or aHVudGVyMg=="))
	require.Equal(t, "denied", Value{}.Scrub("denied"))
}
