package hook

import (
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/report/reason"
)

// Quota refuses the sources of a namespace past maxPerNamespace. Ask it oldest first.
type Quota struct {
	limit int
	used  map[string]int
}

// Quota starts the count for a run.
func (in *Input) Quota() Quota {
	return Quota{limit: in.Settings.MaxPerNamespace, used: map[string]int{}}
}

// Take counts a source, and returns a problem if there is no room for it.
func (q Quota) Take(source record.Source) *reason.Problem {
	q.used[source.Namespace]++
	// With no settings in force there is no limit, and every source is held anyway.
	if q.limit == 0 || q.used[source.Namespace] <= q.limit {
		return nil
	}
	return reason.LimitExceeded.Because("namespace %q has %d older %ss with credentials: delete some, or raise maxPerNamespace",
		source.Namespace, q.limit, source.Kind)
}
