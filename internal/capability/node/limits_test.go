package node

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/latchkey-dev/latchkey/internal/engine/credential"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/engine/rotation"
)

func TestTheClusterLimitRefusesOnlyWhatIsNew(t *testing.T) {
	five := rotation.Lifetime{TTL: 4 * time.Hour, RenewBefore: 3 * time.Hour}
	view := &credential.View{Store: Capability.Store("latchkey"), Records: map[record.Place]*record.Stored{}}
	requests := make([]credential.Request, 1201)
	for i := range requests {
		requests[i].ID = Credential(strconv.Itoa(i), "latchkey")
		requests[i].Lifetime = five
		// All but the first two are being served, which leaves room for one more.
		if i >= 2 {
			state := rotation.State{Live: true, Terms: rotation.Terms{Lifetime: five}}
			view.Records[record.Place{Namespace: "latchkey", Name: requests[i].RecordName()}] = &record.Stored{Record: record.Record{State: state}}
		}
	}
	requests[2].Lifetime.RenewBefore = 200 * time.Minute

	holdPastLimits(view, requests)

	var held []int
	for i, req := range requests {
		if req.Holds.First() != nil {
			require.ErrorContains(t, req.Holds.First(), "more than 6000 bootstrap tokens")
			held = append(held, i)
		}
	}
	require.Equal(t, []int{1, 2}, held)
}
