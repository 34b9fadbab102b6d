package gateway

import (
	"sync"

	"golang.org/x/time/rate"
	"k8s.io/utils/lru"
)

// maxCallers bounds the memory. A caller who is forgotten starts afresh.
const maxCallers = 4096

// allowances is a rate limit for each caller.
type allowances struct {
	perSecond rate.Limit
	burst     int

	mu       sync.Mutex
	byCaller *lru.Cache
}

func newAllowances(perSecond rate.Limit, burst int) *allowances {
	return &allowances{perSecond: perSecond, burst: burst, byCaller: lru.New(maxCallers)}
}

// ofHolders leaves room for a matrix of 256 jobs, which all have one subject and start at once.
func ofHolders() *allowances { return newAllowances(20, 300) }

func ofAddresses() *allowances { return newAllowances(5, 100) }

func (a *allowances) allow(caller string) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	limiter, known := a.byCaller.Get(caller)
	if !known {
		limiter = rate.NewLimiter(a.perSecond, a.burst)
		a.byCaller.Add(caller, limiter)
	}
	return limiter.(*rate.Limiter).Allow()
}
