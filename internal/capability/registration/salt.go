package registration

import (
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/kube/naming"
	"github.com/latchkey-dev/latchkey/internal/kube/secret"
	"github.com/latchkey-dev/latchkey/internal/report/reason"
)

// secretType is that of the salt's Secret.
const secretType corev1.SecretType = "latchkey.dev/registration-salt"

// saltSecret is the Secret with an entrypoint's salt, and a copy of each entry whose
// Registration may still exist. It is found by the entrypoint's name alone, so
// that a restore finds the same salt.
//
// Its keys are salt, current (a name hash), self (its own UID), and <name hash>.<entrypoint's key>.
type saltSecret struct {
	source  record.Source
	stored  *corev1.Secret
	value   []byte
	current string
	entries map[string]Entry
	// restored is true if its content was written to another Secret than this one.
	restored bool
}

func saltName(source record.Source) string {
	return naming.Unique("latchkey-salt-"+source.Name, source.String())
}

func readSalt(ctx context.Context, api client.Reader, source record.Source) (*saltSecret, error) {
	stored, err := kube.Find[corev1.Secret](ctx, api, source.Namespace, saltName(source))
	if err != nil {
		return nil, err
	}
	salt := &saltSecret{source: source, stored: stored, value: []byte(rand.Text()), entries: map[string]Entry{}}
	if stored == nil {
		return salt, nil
	}
	if !(record.Ownership{Source: source, Type: secretType}).Covers(stored) {
		return nil, notOurs(stored)
	}
	if len(stored.Data["salt"]) > 0 {
		salt.value = stored.Data["salt"]
	}
	salt.current, salt.restored = string(stored.Data["current"]), string(stored.Data["self"]) != string(stored.UID)
	for key, mode := range stored.Data {
		if name, found := strings.CutSuffix(key, "."+v1alpha1.KeyRegistrationType); found {
			field := func(key string) string { return string(stored.Data[name+"."+key]) }
			salt.entries[name] = Entry{
				Mode: v1alpha1.RegistrationMode(mode), URL: field(v1alpha1.KeyRegistrationURL),
				Code: secret.New(field(v1alpha1.KeyRegCode)), Certificate: secret.New(field(v1alpha1.KeyCertificate)),
			}
		}
	}
	return salt, nil
}

func notOurs(object *corev1.Secret) *reason.Problem {
	return reason.SecretConflict.Because("Secret %s/%s exists and is not Latchkey's: delete it", object.Namespace, object.Name)
}

func (salt *saltSecret) names() []string { return slices.Sorted(maps.Keys(salt.entries)) }

func (salt *saltSecret) save(ctx context.Context, api client.Writer) (err error) {
	salt.stored, err = kube.Save(ctx, api, salt.source.Namespace, salt.stored, func(next *corev1.Secret) error {
		next.Name, next.Type = saltName(salt.source), secretType
		next.Data = map[string][]byte{"salt": salt.value, "current": []byte(salt.current), "self": []byte(next.UID)}
		for name, entry := range salt.entries {
			for i, key := range known {
				next.Data[name+"."+key] = []byte(entry.fields()[i])
			}
		}
		salt.source.Mark(&next.ObjectMeta)
		metav1.SetMetaDataLabel(&next.ObjectMeta, v1alpha1.LabelRole, "salt")
		return nil
	})
	return err
}

// scrub keeps a webhook that quotes a Secret from putting it in an Event.
func (salt *saltSecret) scrub(err error) error {
	if err == nil || kube.Stale(err) {
		return err
	}
	message := err.Error()
	for _, entry := range salt.entries {
		message = entry.Certificate.Scrub(entry.Code.Scrub(message))
	}
	return errors.New(message)
}
