package remote

import (
	"maps"
	"sync"

	"github.com/latchkey-dev/latchkey/internal/engine/credential"
)

// findings has what each target's last turn found, for the metrics.
type findings struct {
	mu       sync.Mutex
	bySource map[string]credential.Statuses
}

func newFindings() *findings { return &findings{bySource: map[string]credential.Statuses{}} }

// assume goes by the snapshots for each target that has had no turn, since that may not get as far as a finding.
func (f *findings) assume(view *credential.View, requests []credential.Request) {
	f.mu.Lock()
	defer f.mu.Unlock()
	assumed := map[string]credential.Statuses{}
	for _, req := range requests {
		if assumed[req.Source.Name] == nil {
			assumed[req.Source.Name] = credential.Statuses{}
		}
		assumed[req.Source.Name][req.ID] = view.Status(req)
	}
	maps.Copy(assumed, f.bySource)
	f.bySource = assumed
}

func (f *findings) set(name string, statuses credential.Statuses) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.bySource[name] = statuses
}

func (f *findings) all() credential.Statuses {
	f.mu.Lock()
	defer f.mu.Unlock()
	all := credential.Statuses{}
	for _, statuses := range f.bySource {
		maps.Copy(all, statuses)
	}
	return all
}
