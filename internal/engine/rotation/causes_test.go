package rotation

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/latchkey-dev/latchkey/internal/report/reason"
)

func TestTheOrderOfCallsDoesNotDecideWhichHoldIsShown(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	for first := range SecretClaimed + 1 {
		var holds Ranked[HoldCause]
		require.Nil(t, holds.First())
		for _, pick := range random.Perm(int(SecretClaimed + 1)) {
			var problem *reason.Problem
			if HoldCause(pick) >= first {
				problem = reason.Pending.Because("%d", pick)
			}
			holds.Add(HoldCause(pick), problem)
		}
		require.True(t, holds.Is(first))
		require.EqualError(t, holds.First(), fmt.Sprint(int(first)))
	}
}
