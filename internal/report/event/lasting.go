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

// Sighting is what a snapshot knows of an Event from Stand.
type Sighting struct {
	Key     types.NamespacedName
	About   types.UID
	Problem reason.Problem
	Since   time.Time
}

// Sight is the filter for such Events.
func Sight(event *corev1.Event) (Sighting, bool) {
	return Sighting{
		Key: client.ObjectKeyFromObject(event), About: event.InvolvedObject.UID, Since: event.CreationTimestamp.UTC(),
		Problem: reason.Problem{Reason: reason.Reason(event.Reason), Message: event.Message},
	}, true
}

// Standing is the Events from Stand. Each counts only in its own namespace, where a tenant can forge it.
type Standing struct {
	names sets.Set[types.NamespacedName]
	about map[subject][]Sighting
}

type subject struct {
	namespace string
	uid       types.UID
}

// Index sorts sightings by what they are about, newest first.
func Index(sightings []Sighting) Standing {
	slices.SortFunc(sightings, func(a, b Sighting) int { return b.Since.Compare(a.Since) })
	s := Standing{names: sets.New[types.NamespacedName](), about: map[subject][]Sighting{}}
	for _, seen := range sightings {
		key := subject{seen.Key.Namespace, seen.About}
		s.names.Insert(seen.Key)
		s.about[key] = append(s.about[key], seen)
	}
	return s
}

// Find returns the newest Event about an object that has one of these reasons, or nil.
func (s Standing) Find(about corev1.ObjectReference, reasons ...reason.Reason) *Sighting {
	for _, seen := range s.about[subject{namespaceFor(about), about.UID}] {
		if slices.Contains(reasons, seen.Problem.Reason) {
			return &seen
		}
	}
	return nil
}
