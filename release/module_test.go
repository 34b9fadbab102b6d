package main

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestWhatMayGoOnAChannel(t *testing.T) {
	require.NoError(t, checkChannels("v1.2.3", []string{"alpha", "stable"}))
	require.NoError(t, checkChannels("v1.2.3-rc.1", nil))
	require.ErrorContains(t, checkChannels("v1.2.3-rc.1", []string{"alpha"}), "refuses a pre-release")
	require.ErrorContains(t, checkChannels("v1.2.3", []string{"Stable"}), `CHANNEL has "Stable"`)
}
