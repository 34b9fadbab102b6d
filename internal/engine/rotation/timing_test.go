package rotation

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestSchedule(t *testing.T) {
	for _, tc := range []struct {
		name                      string
		terms                     Terms
		granted, earliest, latest time.Duration
	}{
		{"a tick early, and up to a tenth more", Terms{Lifetime: fourHours}, 4 * time.Hour, 54*time.Minute - Tick, time.Hour - Tick},
		{"scaled to a shorter grant", Terms{Lifetime: fourHours}, 40 * time.Minute, 9*time.Minute - Tick, 10*time.Minute - Tick},
		{"never within a tick of issuing", Terms{Lifetime: fourHours.WithTTL(20 * time.Second)}, 20 * time.Second, Tick, Tick},
		{"not before a deadline that it reaches", Terms{Lifetime: fourHours, Deadline: noon.Add(time.Hour)}, time.Hour, time.Hour, time.Hour},
	} {
		t.Run(tc.name, func(t *testing.T) {
			for key := range 200 {
				times := tc.terms.Schedule(strconv.Itoa(key), noon, noon.Add(tc.granted))
				require.WithinRange(t, times.RenewAt, noon.Add(tc.earliest), noon.Add(tc.latest))
			}
		})
	}
}

func TestJitterDependsOnlyOnTheKey(t *testing.T) {
	at := func(key string) time.Time {
		return Terms{Lifetime: fourHours}.Schedule(key, noon, noon.Add(4*time.Hour)).RenewAt
	}
	first := at("a")
	require.Equal(t, first, at("a"))
	require.NotEqual(t, first, at("b"))
}

func TestOverlapCountsTheEarliestRenewals(t *testing.T) {
	require.Equal(t, 5, fourHours.Overlap())
	require.Equal(t, 12, Lifetime{TTL: 10 * time.Hour, RenewBefore: 9 * time.Hour}.Overlap())
}

func TestEveryKeyIsVerifiedInEveryIntervalAndFewAtOnce(t *testing.T) {
	const keys, interval = 1000, 10 * time.Minute
	verified := map[int]bool{}
	for now := noon; now.Before(noon.Add(interval)); now = now.Add(Tick) {
		together := 0
		for key := range keys {
			if VerifyDue(strconv.Itoa(key), interval, now) {
				verified[key] = true
				together++
			}
		}
		require.Less(t, together, keys/20)
	}
	require.Len(t, verified, keys)
}

func TestAnyTimeCanBeStoredAndIsNotTakenForNone(t *testing.T) {
	for text, want := range map[string]string{
		"9999-12-31T23:59:59-05:00": "9999-12-31T23:59:59Z",
		"2030-01-01T00:00:00+24:00": "2029-12-31T00:00:00Z",
		"0001-01-01T00:00:00Z":      "1970-01-01T00:00:00Z",
	} {
		odd, err := time.Parse(time.RFC3339, text)
		require.NoError(t, err)
		stored, err := Storable(odd).MarshalText()
		require.NoError(t, err)
		require.Equal(t, want, string(stored))
	}
}
