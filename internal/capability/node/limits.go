package node

import (
	"github.com/latchkey-dev/latchkey/internal/engine/credential"
	"github.com/latchkey-dev/latchkey/internal/engine/rotation"
	"github.com/latchkey-dev/latchkey/internal/issuer/bootstrap"
	"github.com/latchkey-dev/latchkey/internal/report/reason"
	"github.com/latchkey-dev/latchkey/internal/settings/duration"
)

// Each live token adds a signature of about 124 bytes to cluster-info, and a
// ConfigMap holds 1 MiB. If it filled up, nobody's tokens would be signed.
const (
	maxPerGroup = bootstrap.MaxPerRecord
	maxTotal    = 6000
)

// holdPastLimits holds the requests that would keep too many tokens alive. Groups that
// are being served keep their share, and what is left goes to the others in order.
func holdPastLimits(view *credential.View, requests []credential.Request) {
	shares, total := make([]int, len(requests)), 0
	for i, req := range requests {
		if state := view.Record(req.ID).State; state.Live && req.Stops.First() == nil {
			shares[i] = state.Lifetime.Overlap()
			total += shares[i]
		}
	}
	for i := range requests {
		req := &requests[i]
		if req.Stops.First() != nil || req.Holds.First() != nil {
			continue
		}
		switch overlap := req.Lifetime.Overlap(); {
		case overlap > maxPerGroup:
			req.Holds.Add(rotation.NoRoom, reason.LimitExceeded.Because("a ttl of %s renewed with %s left keeps up to %d tokens alive, and the limit is %d: lower renewBefore",
				duration.Format(req.Lifetime.TTL), duration.Format(req.Lifetime.RenewBefore), overlap, maxPerGroup))
		case overlap > shares[i] && total-shares[i]+overlap > maxTotal:
			req.Holds.Add(rotation.NoRoom, reason.LimitExceeded.Because("this would keep more than %d bootstrap tokens alive in the cluster, which is all that "+
				"cluster-info has room to sign: lower renewBefore here or on other groups", maxTotal))
		default:
			total += overlap - shares[i]
		}
	}
}
