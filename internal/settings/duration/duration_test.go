package duration

import (
	"math"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestParseAccepts(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"90m": 90 * time.Minute, "1.5h": 90 * time.Minute, ".5h": 30 * time.Minute, "5.h": 5 * time.Hour,
		"7d": 7 * Day, "1d12h": 36 * time.Hour, "2w": 14 * Day, "0h30m": 30 * time.Minute,
		"010m": 10 * time.Minute, "500ms": 500 * time.Millisecond, " 4h\r\n": 4 * time.Hour,
		"1d 12h": 36 * time.Hour, "99999999w": math.MaxInt64, "0.1ns": 1,
	} {
		got, err := Parse(text)
		require.NoError(t, err, text)
		require.Equal(t, want, got, text)
	}
}

func TestParseRefuses(t *testing.T) {
	for _, text := range []string{
		"", "banana", "0", "0s", "0.0h0m", "-1h", "1h-5m", "4", "1M", "1y", "h", "1..5h", strings.Repeat("1h", 33),
	} {
		_, err := Parse(text)
		require.ErrorContains(t, err, "not a positive duration", text)
	}
}

func TestFormat(t *testing.T) {
	require.Equal(t, "4h", Format(4*time.Hour))
	require.Equal(t, "1d12h1s", Format(36*time.Hour+time.Second))
	require.Equal(t, "500ms", Format(500*time.Millisecond))
}

func FuzzParseAgreesWithGo(f *testing.F) {
	for _, seed := range []string{"1h30m", "0.25s", "1d", "0s", "9999999h"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, err := Parse(text)
		if err != nil {
			return
		}
		require.Positive(t, got)
		if want, err := time.ParseDuration(text); err == nil {
			require.InDelta(t, want, got, float64(time.Microsecond))
		}
	})
}
