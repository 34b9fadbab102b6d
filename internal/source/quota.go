package source

import (
	"cmp"
	"iter"
	"slices"

	"github.com/latchkey-dev/latchkey/internal/engine/rotation"
	"github.com/latchkey-dev/latchkey/internal/report/reason"
	"github.com/latchkey-dev/latchkey/internal/settings"
)

// Any is an Object, or a struct that embeds one.
type Any interface {
	Common() Object
	// Credentials is how much of its namespace's quota it takes.
	Credentials() int
}

// Common implements Any.
func (o Object) Common() Object { return o }

// Credentials implements Any.
func (Object) Credentials() int { return 1 }

// oldestFirst returns the sources in the order in which a limit or a conflict refuses the newest.
func oldestFirst[T Any](sources []T) []T {
	sorted := slices.Clone(sources)
	slices.SortFunc(sorted, func(first, second T) int {
		a, b := first.Common(), second.Common()
		return cmp.Or(a.CreatedAt.Compare(b.CreatedAt), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	return sorted
}

// Desires yields each source, oldest first, with what it asks of its credentials. It holds those of a namespace past
// the quota. That is zero while no settings are in force, when every source is held anyway.
func Desires[T Any](sources []T, policy settings.Policy, quota int) iter.Seq2[T, rotation.Desired] {
	return func(yield func(T, rotation.Desired) bool) {
		used := map[string]int{}
		for _, one := range oldestFirst(sources) {
			o := one.Common()
			desired := o.Desired(policy)
			if used[o.Namespace] += one.Credentials(); o.Namespace != "" && quota > 0 && used[o.Namespace] > quota {
				desired.Holds.Add(rotation.OverQuota, reason.LimitExceeded.Because(
					"this %s and older ones in namespace %q ask for over %d credentials: delete some, or raise maxPerNamespace", o.Kind, o.Namespace, quota))
			}
			if !yield(one, desired) {
				return
			}
		}
	}
}
