package inventory

import (
	"cmp"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/engine/rotation"
	"github.com/latchkey-dev/latchkey/internal/report/reason"
)

// evidence is all that could be read. Any part may be missing.
type evidence struct {
	reader    Reader
	now       time.Time
	records   map[record.Place]*record.Stored
	published map[record.Place]metav1.Object
	warnings  map[types.UID]corev1.Event
	// unread has the namespaces whose records the user may not read.
	unread map[string]bool
}

// all has an item for each credential that a source asks for, that has a record, or that is published.
func (e evidence) all(sources []Source) []Item {
	items := map[string]Item{}
	key := func(id record.ID) string { return id.Source.String() + " " + id.Secret.String() }
	for place, published := range e.published {
		if source, marked := record.ParseMark(published); marked {
			id := record.ID{Capability: v1alpha1.Capability(published.GetLabels()[v1alpha1.LabelCredential]), Source: source, Secret: place}
			items[key(id)] = e.unclaimed(id, published)
		}
	}
	for _, rec := range e.records {
		items[key(rec.ID)] = e.item(rec.ID, nil)
	}
	for _, source := range sources {
		for _, id := range source.Credentials {
			items[key(id)] = e.item(id, &source)
		}
		for _, item := range source.loginItems(e.now) {
			items[key(item.ID)] = item
		}
	}
	rank := map[bool]int{true: 0, false: 1}
	return slices.SortedFunc(maps.Values(items), func(a, b Item) int {
		return cmp.Or(cmp.Compare(rank[a.Troubled()], rank[b.Troubled()]), cmp.Compare(key(a.ID), key(b.ID)))
	})
}

func (e evidence) store(id record.ID) record.Store { return e.reader.Stores()(id.Capability) }

// recordKnown reports whether a credential's record would have been seen if it had one.
func (e evidence) recordKnown(id record.ID) bool { return !e.unread[e.store(id).Home(id)] }

// unclaimed is the item of a marked Secret, unless a record or a source turns out to have it.
func (e evidence) unclaimed(id record.ID, published metav1.Object) Item {
	original := published.GetAnnotations()[v1alpha1.AnnotationSecret]
	// Without that annotation, a source that has only one Secret still gives its name.
	if own, found := e.reader.only(id.Source); original == "" && found {
		original = own.Secret.String()
	}
	switch {
	case original != id.Secret.String() && (original != "" || e.recordKnown(id)):
		return Item{ID: id, Now: e.now, State: Copy, Message: "something else copied this Secret: Latchkey neither renews nor removes it, and its token may be dead"}
	case e.recordKnown(id):
		return Item{ID: id, Now: e.now, State: reason.SourceRemoved, Message: "its source and its record are gone: delete the Secret"}
	default:
		return e.item(id, nil)
	}
}

func (e evidence) item(id record.ID, source *Source) Item {
	item := Item{ID: id, Now: e.now, Record: ptr.Deref(e.records[e.store(id).RecordPlace(id)], record.Stored{})}
	problem := item.Record.Problem
	if item.Record.UID != "" {
		item.Times, item.IssuedBecause = item.Record.State.Current, item.Record.State.Reason
	} else if published := e.published[id.Secret]; published != nil && id.Source.Owns(published) && !e.recordKnown(id) {
		item.Times, item.IssuedBecause = timesOf(published), reason.Reason(published.GetAnnotations()[v1alpha1.AnnotationReason])
	}
	if source != nil {
		problem, item.EndsAt = cmp.Or(problem, source.problem(id.Secret)), source.EndsAt()
		if warning, found := e.warnings[source.UID]; found && item.Record.UID == "" && item.IsZero() {
			problem = cmp.Or(problem, &reason.Problem{Reason: reason.Reason(warning.Reason), Message: warning.Message})
		}
	}
	state := stateOf(item, problem)
	item.State, item.Message = state.Reason, state.Message
	if item.State.Stopped() {
		item.Times = rotation.Times{}
	}
	if item.IsZero() {
		item.IssuedBecause = ""
	}
	return item
}

func timesOf(published metav1.Object) rotation.Times {
	read := func(key string) time.Time {
		parsed, _ := time.Parse(time.RFC3339, published.GetAnnotations()[key])
		return parsed
	}
	return rotation.Times{IssuedAt: read(v1alpha1.AnnotationIssuedAt), RenewAt: read(v1alpha1.AnnotationRenewAt), ExpiresAt: read(v1alpha1.AnnotationExpiresAt)}
}
