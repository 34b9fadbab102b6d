package broker

import (
	"cmp"
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/kube/secret"
)

// Seen is what the snapshots have that is marked as one entrypoint's.
type Seen struct {
	// NameHashes are those of the Registrations.
	NameHashes []string
	// Newest is when the last of them, or of the Secrets, was created.
	Newest time.Time
}

// awaitsRestore reports whether objects have just arrived without the entrypoint or the vault that they need.
// Going on would delete a Registration, which can deregister the cluster, or make a second one.
func (b Broker) awaitsRestore(v *vault, entrypointExists bool, seen Seen) bool {
	return record.JustArrived(seen.Newest, b.Events.Now) && (v.stored == nil || (v.restored && !entrypointExists))
}

// recover adds to the vault the Registrations that it does not know, as their Secrets describe them.
// It returns their name hashes, and leaves out one whose Secrets may still be on their way.
func (b Broker) recover(ctx context.Context, v *vault, seen Seen) (recovered []string, err error) {
	for _, name := range slices.Sorted(slices.Values(seen.NameHashes)) {
		if _, known := v.entries[name]; known {
			continue
		}
		registration, err := kube.Find[v1alpha1.Registration](ctx, b.API, "", RegistrationName(name))
		if err != nil {
			return nil, err
		}
		if registration == nil {
			// Only its Secrets are left to remove.
			v.entries[name] = Entry{}
			continue
		}
		entry, whole, err := b.entryOf(ctx, name, registration.Spec)
		if err != nil {
			return nil, err
		}
		if whole || !record.JustArrived(registration.CreationTimestamp.Time, b.Events.Now) {
			v.entries[name], recovered = entry, append(recovered, name)
		}
	}
	return recovered, nil
}

// entryOf goes by the names that Latchkey gives the Secrets, and never by those in the spec.
func (b Broker) entryOf(ctx context.Context, name string, spec v1alpha1.RegistrationSpec) (entry Entry, whole bool, err error) {
	entry, whole = Entry{Mode: spec.Mode}, true
	read := func(p part) secret.Value {
		stored, failure := kube.Find[corev1.Secret](ctx, b.API, b.Namespace, p.name(name))
		if err = cmp.Or(err, failure); stored == nil {
			whole = false
			return secret.Value{}
		}
		return secret.New(string(stored.Data[p.key]))
	}
	code, certificate := parts(entry)
	if spec.RegistrationRequest != nil {
		entry.URL, entry.Code = spec.RegistrationRequest.RegistrationAPIURL, read(code)
	}
	if spec.OfflineRegistrationCertificateSecretRef != nil {
		entry.Certificate = read(certificate)
	}
	return entry, whole, err
}

// nameFor prefers a Registration that says the same as the entry and was made under a salt that is lost.
// That is the one which the vendor knows, also if a restore brought it back after Latchkey had made another.
func (v *vault) nameFor(entry Entry, recovered []string) string {
	for _, name := range recovered {
		if !v.restored && slices.Equal(v.entries[name].fields(), entry.fields()) {
			return name
		}
	}
	if v.entries[v.current].NameHash(v.salt) == entry.NameHash(v.salt) {
		return v.current
	}
	return entry.NameHash(v.salt)
}
