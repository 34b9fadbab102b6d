package registration

import (
	"context"
	"errors"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/report/event"
	"github.com/latchkey-dev/latchkey/internal/report/reason"
)

// reconciler serves the entrypoints in one namespace. They are few, and their data
// is in no snapshot, so it reads all of each one's objects live on every run.
type reconciler struct {
	API        client.Client
	Events     event.Recorder
	Namespace  string
	DefaultURL string
	// Hold, if set, keeps each entrypoint's last good Registration as it is.
	Hold *reason.Problem
}

// objectName is the Registration with this name hash.
func objectName(nameHash string) string { return "registration-" + nameHash }

// Entrypoint is the source that a Secret of this name is.
func (r reconciler) Entrypoint(name string) record.Source {
	return record.Source{APIVersion: "v1", Kind: "Secret", Namespace: r.Namespace, Name: name}
}

// Serve brings all that comes from one entrypoint in line with it.
func (r reconciler) Serve(ctx context.Context, name string, seen Seen) {
	source := r.Entrypoint(name)
	entrypoint, err := kube.Find[corev1.Secret](ctx, r.API, r.Namespace, name)
	if entrypoint != nil {
		source.UID = entrypoint.UID
		if entrypoint.Labels[v1alpha1.LabelEntrypoint] != "true" || entrypoint.DeletionTimestamp != nil {
			entrypoint = nil
		}
	}
	var salt *saltSecret
	if err == nil {
		salt, err = readSalt(ctx, r.API, source)
	}
	if err == nil && r.awaitsRestore(salt, source.UID != "", seen) {
		r.Events.Log.Debug("skipped: a restore may be under way", "source", source.String())
	} else if err == nil {
		err = salt.scrub(r.serve(ctx, salt, entrypoint, seen))
	}
	if err != nil && !kube.Stale(err) {
		r.Events.EmitOnce(ctx, source.Reference(), reason.RegistrationFailed.Wrap(err))
	}
}

func (r reconciler) serve(ctx context.Context, salt *saltSecret, entrypoint *corev1.Secret, seen Seen) error {
	recovered, err := r.recover(ctx, salt, seen)
	if err != nil {
		return err
	}
	if entrypoint == nil {
		salt.current = ""
	} else if entry, valid := r.parseAndReport(ctx, salt.source, entrypoint); valid {
		salt.current = salt.nameFor(entry, recovered)
		salt.entries[salt.current] = entry
	} else if salt.entries[salt.current].Mode == "" {
		// Nothing says which Registration was the last good one, so all stay.
		return nil
	}
	var errs []error
	replaced := true
	if salt.current != "" {
		err := salt.save(ctx, r.API)
		if err != nil {
			return err
		}
		replaced, err = r.keep(ctx, salt, salt.current)
		errs = append(errs, err)
	}
	for _, name := range salt.names() {
		if name != salt.current {
			errs = append(errs, r.retire(ctx, salt, name, replaced))
		}
	}
	if len(salt.entries) > 0 {
		return errors.Join(append(errs, salt.save(ctx, r.API))...)
	}
	if salt.stored == nil {
		return nil
	}
	return kube.Delete(ctx, r.API, salt.stored)
}

func (r reconciler) parseAndReport(ctx context.Context, source record.Source, entrypoint *corev1.Secret) (Entry, bool) {
	if r.Hold != nil {
		r.Events.EmitOnce(ctx, source.Reference(), r.Hold)
		return Entry{}, false
	}
	entry, ignored, err := Parse(entrypoint.Data, r.DefaultURL)
	if err != nil {
		r.Events.EmitOnce(ctx, source.Reference(), reason.InvalidEntrypoint.Because("%v. The last good Registration, if any, stays", err))
	} else if len(ignored) > 0 {
		r.Events.EmitOnce(ctx, source.Reference(), reason.KeyIgnored.Because("an %s registration has no use for %s: remove it, or check its spelling",
			entry.Mode, strings.Join(ignored, ", ")))
	}
	return entry, err == nil
}
