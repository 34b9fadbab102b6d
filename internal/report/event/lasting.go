package event

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/latchkey-dev/latchkey/internal/report/reason"
)

// Lasting is what a snapshot knows of an Event from EmitOnce.
type Lasting struct {
	Key     types.NamespacedName
	About   types.UID
	Problem reason.Problem
	Since   time.Time
}

// LastingOf is the filter for such Events.
func LastingOf(event *corev1.Event) (Lasting, bool) {
	return Lasting{
		Key: client.ObjectKeyFromObject(event), About: event.InvolvedObject.UID, Since: event.CreationTimestamp.UTC(),
		Problem: reason.Problem{Reason: reason.Reason(event.Reason), Message: event.Message},
	}, true
}

// Index is the Events from EmitOnce. Each counts only in its own namespace, where a tenant can forge it.
type Index struct {
	names sets.Set[types.NamespacedName]
	about map[subject][]Lasting
}

type subject struct {
	namespace string
	uid       types.UID
}

// NewIndex sorts events by what they are about, newest first.
func NewIndex(events []Lasting) Index {
	newestFirst := func(a, b Lasting) int { return b.Since.Compare(a.Since) }
	s := Index{names: sets.New[types.NamespacedName](), about: map[subject][]Lasting{}}
	for _, seen := range slices.SortedFunc(slices.Values(events), newestFirst) {
		key := subject{seen.Key.Namespace, seen.About}
		s.names.Insert(seen.Key)
		s.about[key] = append(s.about[key], seen)
	}
	return s
}

// Find returns the newest Event about an object that has one of these reasons, or nil.
func (s Index) Find(about corev1.ObjectReference, reasons ...reason.Reason) *Lasting {
	for _, seen := range s.about[subject{namespaceFor(about), about.UID}] {
		if slices.Contains(reasons, seen.Problem.Reason) {
			return &seen
		}
	}
	return nil
}
