package broker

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

// secretType is that of the salt's Secret.
const secretType corev1.SecretType = "latchkey.dev/registration-salt"

// Broker serves the entrypoints in one namespace. They are few, and their data
// is in no snapshot, so it reads all of each one's objects live on every run.
type Broker struct {
	API        client.Client
	Events     event.Recorder
	Namespace  string
	DefaultURL string
	// Hold, if set, keeps each entrypoint's last good Registration as it is.
	Hold *reason.Problem
}

// RegistrationName is the Registration with this name hash.
func RegistrationName(nameHash string) string { return "registration-" + nameHash }

// Entrypoint is the source that a Secret of this name is.
func (b Broker) Entrypoint(name string) record.Source {
	return record.Source{APIVersion: "v1", Kind: "Secret", Namespace: b.Namespace, Name: name}
}

// Serve brings all that comes from one entrypoint in line with it.
func (b Broker) Serve(ctx context.Context, name string, seen Seen) {
	source := b.Entrypoint(name)
	entrypoint, err := kube.Find[corev1.Secret](ctx, b.API, b.Namespace, name)
	if entrypoint != nil {
		source.UID = entrypoint.UID
		if entrypoint.Labels[v1alpha1.LabelEntrypoint] != "true" || entrypoint.DeletionTimestamp != nil {
			entrypoint = nil
		}
	}
	var v *vault
	if err == nil {
		v, err = openVault(ctx, b.API, source)
	}
	if err == nil && !b.awaitsRestore(v, source.UID != "", seen) {
		err = v.scrub(b.serve(ctx, v, entrypoint, seen))
	}
	if err != nil && !kube.Stale(err) {
		b.Events.Stand(ctx, source.Reference(), reason.RegistrationFailed.Wrap(err))
	}
}

// scrub keeps a webhook that quotes a Secret from putting it in an Event.
func (v *vault) scrub(err error) error {
	if err == nil || kube.Stale(err) {
		return err
	}
	message := err.Error()
	for _, entry := range v.entries {
		message = entry.Certificate.Scrub(entry.Code.Scrub(message))
	}
	return errors.New(message)
}

func (b Broker) serve(ctx context.Context, v *vault, entrypoint *corev1.Secret, seen Seen) error {
	recovered, err := b.recover(ctx, v, seen)
	if err != nil {
		return err
	}
	if entrypoint == nil {
		v.current = ""
	} else if entry, valid := b.read(ctx, v.source, entrypoint); valid {
		v.current = v.nameFor(entry, recovered)
		v.entries[v.current] = entry
	} else if v.entries[v.current].Mode == "" {
		// Nothing says which Registration was the last good one, so all stay.
		return nil
	}
	var errs []error
	replaced := true
	if v.current != "" {
		err := v.save(ctx, b.API)
		if err != nil {
			return err
		}
		replaced, err = b.keep(ctx, v, v.current)
		errs = append(errs, err)
	}
	for _, name := range v.names() {
		if name != v.current {
			errs = append(errs, b.retire(ctx, v, name, replaced))
		}
	}
	if len(v.entries) > 0 {
		return errors.Join(append(errs, v.save(ctx, b.API))...)
	}
	if v.stored == nil {
		return nil
	}
	return kube.Delete(ctx, b.API, v.stored)
}

func (b Broker) read(ctx context.Context, source record.Source, entrypoint *corev1.Secret) (Entry, bool) {
	if b.Hold != nil {
		b.Events.Stand(ctx, source.Reference(), b.Hold)
		return Entry{}, false
	}
	entry, ignored, err := Parse(entrypoint.Data, b.DefaultURL)
	if err != nil {
		b.Events.Stand(ctx, source.Reference(), reason.InvalidEntrypoint.Because("%v. The last good Registration, if any, stays", err))
	} else if len(ignored) > 0 {
		b.Events.Stand(ctx, source.Reference(), reason.KeyIgnored.Because("an %s registration has no use for %s: remove it, or check its spelling",
			entry.Mode, strings.Join(ignored, ", ")))
	}
	return entry, err == nil
}
