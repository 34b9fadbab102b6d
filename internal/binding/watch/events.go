package watch

import (
	"context"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"

	"github.com/latchkey-dev/latchkey/internal/binding"
	"github.com/latchkey-dev/latchkey/internal/report/event"
)

// LastingEvents is what Events reads.
var LastingEvents = binding.Binding[event.Lasting]{
	Name: "lasting-events", Kind: corev1.SchemeGroupVersion.WithKind("Event"), Labels: binding.Labelled(event.LabelLasting, "true"),
	Reads: binding.Reads{".involvedObject.uid", ".reason", ".message"}, Limit: 1 << 10, Filter: binding.Typed(event.LastingOf),
}

// Events reads the clock, once for the run, and returns a recorder that has it.
func Events(ctx context.Context, in *binding.Input) (event.Recorder, error) {
	now, err := in.Now(ctx)
	return event.Recorder{API: in.API, Log: in.Log, Now: now, Lasting: event.NewIndex(LastingEvents.All(in)), Issued: new(atomic.Int32)}, err
}
