package table

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAPatternIsAWholeValueOrAPrefix(t *testing.T) {
	claims := Claims{"id": {"47"}, "ref": {"main", "tags/v*"}}
	for _, tc := range []struct{ id, ref, mismatch string }{
		{"47", "main", ""}, {"47", "tags/v", ""}, {"47", "tags/v1/x", ""},
		{"471", "main", "id"}, {"4", "main", "id"}, {"47 ", "main", "id"}, {"*", "main", "id"},
		{"47", "main2", "ref"}, {"47", "Main", "ref"}, {"47", "tags/", "ref"}, {"47", "x/tags/v1", "ref"},
	} {
		require.Equal(t, tc.mismatch, claims.Mismatch(map[string]string{"id": tc.id, "ref": tc.ref}), tc)
	}
	require.Equal(t, "ref", Claims{"ref": {"*"}}.Mismatch(map[string]string{}), "a claim that is missing matches nothing")
}

// The values are long enough to tell any two of the patterns apart, so trying all of them gives the true answer.
func TestClaimsCoverOthersJustIfTheyAdmitEveryProofThatThoseDo(t *testing.T) {
	patterns := []string{"*", "a", "a*", "ab", "ab*", "b", "b*"}
	values := []string{"(missing)", "", "a", "ac", "ab", "abc", "b", "bc", "c"}
	random := rand.New(rand.NewPCG(1, 0))
	pick := func() Claims {
		claims := Claims{}
		for range random.IntN(4) {
			name := []string{"x", "y"}[random.IntN(2)]
			claims[name] = append(claims[name], patterns[random.IntN(len(patterns))])
		}
		return claims
	}
	for range 5000 {
		wide, narrow, want := pick(), pick(), true
		for i := range len(values) * len(values) {
			proof := map[string]string{}
			for name, value := range map[string]int{"x": i / len(values), "y": i % len(values)} {
				if value > 0 {
					proof[name] = values[value]
				}
			}
			want = want && (narrow.Mismatch(proof) != "" || wide.Mismatch(proof) == "")
		}
		require.Equal(t, want, wide.Covers(narrow), "%v over %v", wide, narrow)
	}
}
