package bootstrap

import (
	"github.com/latchkey-dev/latchkey/internal/engine/credential"
	"github.com/latchkey-dev/latchkey/internal/report/reason"
	"github.com/latchkey-dev/latchkey/internal/settings/duration"
)

// Each live token adds a signature of about 124 bytes to cluster-info, and a
// ConfigMap holds 1 MiB. If it filled up, nobody's tokens would be signed.
const (
	maxPerGroup = 10
	maxTotal    = 6000
)

// Limit holds the requests that would keep too many tokens alive. Groups that
// are being served keep their share, and what is left goes to the others in order.
func Limit(run *credential.Run, requests []credential.Request) {
	shares, total := make([]int, len(requests)), 0
	for i, req := range requests {
		if state := run.Record(req.ID).State; state.Live && req.Stop == nil {
			shares[i] = state.Lifetime.Overlap()
			total += shares[i]
		}
	}
	for i := range requests {
		req := &requests[i]
		if req.Stop != nil || req.Hold != nil {
			continue
		}
		switch overlap := req.Lifetime.Overlap(); {
		case overlap > maxPerGroup:
			req.Hold = reason.LimitExceeded.Because("a ttl of %s renewed with %s left keeps up to %d tokens alive, and the limit is %d: lower renewBefore",
				duration.Format(req.Lifetime.TTL), duration.Format(req.Lifetime.RenewBefore), overlap, maxPerGroup)
		case overlap > shares[i] && total-shares[i]+overlap > maxTotal:
			req.Hold = reason.LimitExceeded.Because("this would keep more than %d bootstrap tokens alive in the cluster, which is all that "+
				"cluster-info has room to sign: lower renewBefore here or on other groups", maxTotal)
		default:
			total += overlap - shares[i]
		}
	}
}
