package inventory

import (
	"cmp"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/engine/credential"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/engine/rotation"
	"github.com/latchkey-dev/latchkey/internal/report/reason"
)

// overdueAfter allows for a tick, and for a run that had much to do.
const overdueAfter = time.Minute

// evidence is all that could be read. Any part may be missing.
type evidence struct {
	now       time.Time
	home      string
	records   map[record.Place]*credential.Anchor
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
	for _, anchor := range e.records {
		items[key(anchor.ID)] = e.item(anchor.ID, nil)
	}
	for _, source := range sources {
		for _, id := range source.Credentials(e.home) {
			items[key(id)] = e.item(id, &source)
		}
	}
	rank := map[bool]int{true: 0, false: 1}
	return slices.SortedFunc(maps.Values(items), func(a, b Item) int {
		return cmp.Or(cmp.Compare(rank[a.Troubled()], rank[b.Troubled()]), cmp.Compare(key(a.ID), key(b.ID)))
	})
}

// recordKnown reports whether a credential's record would have been seen if it had one.
func (e evidence) recordKnown(id record.ID) bool { return !e.unread[id.Home(e.home)] }

// unclaimed is the item of a marked Secret, unless a record or a source turns out to have it.
func (e evidence) unclaimed(id record.ID, published metav1.Object) Item {
	original := published.GetAnnotations()[v1alpha1.AnnotationSecret]
	// Without that annotation, a source that has only one Secret still gives its name.
	if own := (Source{Source: id.Source}).only(e.home); original == "" && own != (record.ID{}) {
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
	item := Item{ID: id, Now: e.now, Anchor: ptr.Deref(e.records[id.RecordPlace(e.home)], credential.Anchor{})}
	problem := item.Anchor.Problem
	if item.Anchor.UID != "" {
		item.Times, item.IssuedBecause = item.Anchor.State.Current, item.Anchor.State.Reason
	} else if published := e.published[id.Secret]; published != nil && id.Source.Marked(published) && !e.recordKnown(id) {
		item.Times, item.IssuedBecause = timesOf(published), reason.Reason(published.GetAnnotations()[v1alpha1.AnnotationReason])
	}
	if source != nil {
		problem = cmp.Or(problem, source.problem(id.Secret))
		if warning, found := e.warnings[source.UID]; found && item.Anchor.UID == "" && item.IsZero() {
			problem = cmp.Or(problem, &reason.Problem{Reason: reason.Reason(warning.Reason), Message: warning.Message})
		}
	}
	switch {
	case problem != nil:
	case item.IsZero():
		problem = reason.Pending.Because("no token has been issued: if this lasts, check that Latchkey is running and the capability is enabled")
	case !e.now.Before(item.ExpiresAt):
		problem = reason.Expired.Because("the token has expired: check that Latchkey is running")
	case e.now.Sub(item.RenewAt) > overdueAfter:
		problem = Overdue.Because("the token was not renewed in time: check that Latchkey is running")
	default:
		problem = cmp.Or(item.Anchor.Upstream.Problem, &reason.Problem{Reason: Ready})
	}
	item.State, item.Message = problem.Reason, problem.Message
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

// problem is what the status of one of Latchkey's own kinds says is wrong with the credential in a Secret.
func (s Source) problem(secret record.Place) *reason.Problem {
	if s.APIVersion != v1alpha1.GroupVersion.String() {
		return nil
	}
	// An invitation's conditions are in the same place.
	var typed v1alpha1.ClusterAccess
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(s.Object.Object, &typed)
	ready := meta.FindStatusCondition(typed.Status.Conditions, v1alpha1.ConditionReady)
	if ready == nil || ready.Status == metav1.ConditionTrue {
		return nil
	}
	anotherOutputs := slices.ContainsFunc(typed.Status.Outputs, func(o v1alpha1.OutputStatus) bool { return o.Message == ready.Message })
	for _, output := range typed.Status.Outputs {
		if (record.Place{Namespace: output.Namespace, Name: output.Name}) == secret && anotherOutputs {
			if output.Reason == "" {
				return nil
			}
			return &reason.Problem{Reason: reason.Reason(output.Reason), Message: output.Message}
		}
	}
	return &reason.Problem{Reason: reason.Reason(ready.Reason), Message: ready.Message}
}
