// Package event tells users what happened to their objects. It imports the
// client, and nothing of the engine.
package event

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/kube/naming"
	"github.com/latchkey-dev/latchkey/internal/report/reason"
)

// LabelLasting is on the Events that EmitOnce writes.
const LabelLasting = "latchkey.dev/standing"

// Recorder writes Events, and logs each one.
type Recorder struct {
	API client.Writer
	Log *slog.Logger
	Now time.Time
	// Lasting has the Events from EmitOnce that still exist.
	Lasting Index
	// Issued counts the run's reports of new tokens. It may be nil.
	Issued *atomic.Int32
}

// maxIssued is the most Issued Events in one run. The rest of a burst is only
// logged, since each Event is a write that the next token would wait for.
const maxIssued = 20

// Emit reports something that just happened.
func (r Recorder) Emit(ctx context.Context, about corev1.ObjectReference, what reason.Note) {
	r.write(ctx, naming.Unique(about.Name, rand.String(16)), nil, about, what)
}

// EmitOnce reports a lasting problem that no record remembers. The Event itself is
// the memory: it is written again only once the API server has expired it.
func (r Recorder) EmitOnce(ctx context.Context, about corev1.ObjectReference, what *reason.Problem) {
	if !r.Reported(about, what) {
		r.write(ctx, lastingName(about, what), map[string]string{LabelLasting: "true"}, about, what.Note())
	}
}

// Reported reports whether the Event that EmitOnce would write exists.
func (r Recorder) Reported(about corev1.ObjectReference, what *reason.Problem) bool {
	return r.Lasting.names.Has(types.NamespacedName{Namespace: namespaceFor(about), Name: lastingName(about, what)})
}

func namespaceFor(about corev1.ObjectReference) string {
	return cmp.Or(about.Namespace, metav1.NamespaceDefault)
}

func lastingName(about corev1.ObjectReference, what *reason.Problem) string {
	return naming.Unique(about.Name, string(about.UID), string(what.Reason), what.Message)
}

func (r Recorder) write(ctx context.Context, name string, labels map[string]string, about corev1.ObjectReference, what reason.Note) {
	// What fails because Latchkey is stopping is no verdict on the object.
	if errors.Is(ctx.Err(), context.Canceled) && !what.Reason.Normal() {
		return
	}
	kind, level := corev1.EventTypeWarning, slog.LevelWarn
	if what.Reason.Normal() {
		kind, level = corev1.EventTypeNormal, slog.LevelInfo
	}
	event := &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{Namespace: namespaceFor(about), Name: name, Labels: labels},
		InvolvedObject: about,
		Type:           kind,
		Reason:         string(what.Reason),
		Message:        what.Message,
		Source:         corev1.EventSource{Component: "latchkey"},
		FirstTimestamp: metav1.NewTime(r.Now),
		LastTimestamp:  metav1.NewTime(r.Now),
		Count:          1,
	}
	metav1.SetMetaDataLabel(&event.ObjectMeta, v1alpha1.LabelManagedBy, v1alpha1.ManagedBy)

	log := r.Log.With("kind", about.Kind, "namespace", about.Namespace, "name", about.Name, "reason", what.Reason)
	if what.Reason != reason.Issued || r.Issued == nil || r.Issued.Add(1) <= maxIssued {
		// A Terminating namespace refuses Events, which leaves the log.
		if err := client.IgnoreAlreadyExists(r.API.Create(ctx, event)); err != nil {
			log = log.With("eventNotWritten", err)
		}
	}
	log.Log(ctx, level, what.Message)
}

// List returns Latchkey's Events that match these fields, oldest first.
func List(ctx context.Context, api client.Reader, namespace string, fields client.MatchingFields) ([]corev1.Event, error) {
	var list corev1.EventList
	err := api.List(ctx, &list, client.InNamespace(namespace), client.MatchingLabels{v1alpha1.LabelManagedBy: v1alpha1.ManagedBy}, fields)
	// Times have only seconds, and versions keep the order within one.
	slices.SortFunc(list.Items, func(a, b corev1.Event) int {
		return cmp.Or(cmp.Compare(len(a.ResourceVersion), len(b.ResourceVersion)), cmp.Compare(a.ResourceVersion, b.ResourceVersion))
	})
	return list.Items, err
}
