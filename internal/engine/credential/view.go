package credential

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"k8s.io/utils/ptr"

	"github.com/latchkey-dev/latchkey/internal/engine/batch"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/engine/rotation"
	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/report/event"
	"github.com/latchkey-dev/latchkey/internal/report/reason"
)

// View is what one run of a hook knows of one capability's credentials. Its methods change nothing.
type View struct {
	record.Store
	API            kube.API
	Events         event.Recorder
	Log            *slog.Logger
	Now            time.Time
	VerifyInterval time.Duration
	// Final is true if no source is to be waited for.
	Final bool

	// Records and Published are the snapshots, by each object's own place.
	// Records are large, so runs share them, and change none.
	Records   map[record.Place]*record.Stored
	Published map[record.Place]SecretMeta
}

// Record returns a credential's record as the snapshot has it, or an empty one.
func (v *View) Record(id record.ID) record.Stored {
	return ptr.Deref(v.Records[v.RecordPlace(id)], record.Stored{})
}

// Status is a credential's as the snapshot has it.
func (v *View) Status(req Request) Status { return StatusOf(req, v.Record(req.ID).Record, v.Now) }

// Work is what the snapshots show to be left to do for a credential.
func (v *View) Work(req Request) batch.Work {
	return v.work(req, v.Record(req.ID).Record, req.RecordName())
}

func (v *View) work(req Request, rec record.Record, recordName string) batch.Work {
	decision := rotation.Decide(req.Desired, rotation.Observed{State: rec.State, Output: v.outputInSnapshot(req, rec)}, v.Now)
	revokes, issues := decision.Action == rotation.Revoke, decision.Action == rotation.Issue
	unrecorded := !decision.Problem.Equal(rec.Problem) || !req.Upstream.Equal(rec.Upstream) || cmp.Or(req.Pin, rec.Pin) != rec.Pin
	_, published := v.Published[req.Secret]
	return batch.Work{
		Revokes:  revokes,
		Changes:  issues || unrecorded || (req.Unpublish && published),
		Failing:  (revokes && rec.State.Revoking != "") || (issues && rec.Problem != nil && !rec.Problem.Reason.Normal()),
		CheckDue: v.verifyDue(rec, recordName),
	}
}

func (v *View) outputInSnapshot(req Request, rec record.Record) rotation.Output {
	seen, found := v.Published[req.Secret]
	switch {
	case !found:
		return rotation.Missing
	case seen.UID != rec.Published.UID:
		return rotation.Replaced
	case seen.ResourceVersion != rec.Published.ResourceVersion:
		return rotation.Altered
	default:
		return rotation.Intact
	}
}

// verifyDue spares a burst a second try, since a token was tried when it was issued.
func (v *View) verifyDue(rec record.Record, recordName string) bool {
	current := rec.State.Current
	return current.Valid(v.Now) && v.Now.Sub(current.IssuedAt) >= rotation.Tick && rotation.VerifyDue(recordName, v.VerifyInterval, v.Now)
}

// Inspect reads a credential live. It returns the record, and why its tokens are to be revoked if the request calls for that.
func (v *View) Inspect(ctx context.Context, req Request) (rec record.Record, revoking reason.Reason, err error) {
	c := &credential{Run: &Run{View: v}, req: req}
	if err := c.load(ctx); err != nil {
		return rec, "", err
	}
	if decision := c.decide(); decision.Action == rotation.Revoke {
		revoking = decision.Reason
	}
	return c.rec, revoking, nil
}

// Skipped logs why nothing is done for a source.
func (v *View) Skipped(ctx context.Context, source record.Source, why string) {
	if v.Log.Enabled(ctx, slog.LevelDebug) {
		v.Log.Debug("skipped: "+why, "source", source.String())
	}
}

func (v *View) skipped(ctx context.Context, id record.ID, why string) {
	if v.Log.Enabled(ctx, slog.LevelDebug) {
		v.Log.Debug("skipped: "+why, "source", id.Source.String(), "secret", id.Secret.String())
	}
}
