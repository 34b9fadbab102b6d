package registration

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

// awaitsRestore reports whether objects have just arrived without the entrypoint or the salt's Secret that they need.
// Going on would delete a Registration, which can deregister the cluster, or make a second one.
func (r reconciler) awaitsRestore(salt *saltSecret, entrypointExists bool, seen Seen) bool {
	return record.JustArrived(seen.Newest, r.Events.Now) && (salt.stored == nil || (salt.restored && !entrypointExists))
}

// recover adds to the salt's Secret the Registrations that it does not know, as their Secrets describe them.
// It returns their name hashes, and leaves out one whose Secrets may still be on their way.
func (r reconciler) recover(ctx context.Context, salt *saltSecret, seen Seen) (recovered []string, err error) {
	for _, name := range slices.Sorted(slices.Values(seen.NameHashes)) {
		if _, known := salt.entries[name]; known {
			continue
		}
		registration, err := kube.Find[v1alpha1.Registration](ctx, r.API, "", objectName(name))
		if err != nil {
			return nil, err
		}
		if registration == nil {
			// Only its Secrets are left to remove.
			salt.entries[name] = Entry{}
			continue
		}
		entry, whole, err := r.entryOf(ctx, name, registration.Spec)
		if err != nil {
			return nil, err
		}
		if whole || !record.JustArrived(registration.CreationTimestamp.Time, r.Events.Now) {
			salt.entries[name], recovered = entry, append(recovered, name)
		}
	}
	return recovered, nil
}

// entryOf goes by the names that Latchkey gives the Secrets, and never by those in the spec.
func (r reconciler) entryOf(ctx context.Context, name string, spec v1alpha1.RegistrationSpec) (entry Entry, whole bool, err error) {
	entry, whole = Entry{Mode: spec.Mode}, true
	read := func(p part) secret.Value {
		stored, failure := kube.Find[corev1.Secret](ctx, r.API, r.Namespace, p.name(name))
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
func (salt *saltSecret) nameFor(entry Entry, recovered []string) string {
	for _, name := range recovered {
		if !salt.restored && slices.Equal(salt.entries[name].fields(), entry.fields()) {
			return name
		}
	}
	if salt.entries[salt.current].NameHash(salt.value) == entry.NameHash(salt.value) {
		return salt.current
	}
	return entry.NameHash(salt.value)
}
