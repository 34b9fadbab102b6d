package hook

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/latchkey-dev/latchkey/internal/report/event"
)

// StandingEvents is what Input.Events reads.
var StandingEvents = Binding[event.Sighting]{
	Name: "standing-events", Kind: corev1.SchemeGroupVersion.WithKind("Event"), Labels: Labelled(event.LabelStanding, "true"),
	Reads: Reads{".involvedObject.uid", ".reason", ".message"}, Limit: 1 << 10, Filter: Typed(event.Sight),
}

// Now reads the API server's clock.
func (in *Input) Now(ctx context.Context) (time.Time, error) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	now, err := in.API.Now(ctx)
	if err != nil {
		return now, fmt.Errorf("read the API server's time: %w", err)
	}
	return now, nil
}

// Events reads the clock, once for the run, and returns a recorder that has it.
func (in *Input) Events(ctx context.Context) (event.Recorder, error) {
	now, err := in.Now(ctx)
	return event.Recorder{API: in.API, Log: in.Log, Now: now, Standing: event.Index(StandingEvents.All(in)), Issued: new(atomic.Int32)}, err
}
