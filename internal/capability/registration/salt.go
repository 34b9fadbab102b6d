package broker

import (
	"context"
	"crypto/rand"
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

// vault is the Secret with an entrypoint's salt, and a copy of each entry whose
// Registration may still exist. It is found by the entrypoint's name alone, so
// that a restore finds the same salt.
//
// Its keys are salt, current (a name hash), self (its own UID), and <name hash>.<entrypoint's key>.
type vault struct {
	source  record.Source
	stored  *corev1.Secret
	salt    []byte
	current string
	entries map[string]Entry
	// restored is true if the vault was written to another Secret than this one.
	restored bool
}

func vaultName(source record.Source) string {
	return naming.Unique("latchkey-salt-"+source.Name, source.String())
}

func openVault(ctx context.Context, api client.Reader, source record.Source) (*vault, error) {
	stored, err := kube.Find[corev1.Secret](ctx, api, source.Namespace, vaultName(source))
	if err != nil {
		return nil, err
	}
	v := &vault{source: source, stored: stored, salt: []byte(rand.Text()), entries: map[string]Entry{}}
	if stored == nil {
		return v, nil
	}
	if !source.Marked(stored) && stored.Type != secretType {
		return nil, notOurs(stored)
	}
	if len(stored.Data["salt"]) > 0 {
		v.salt = stored.Data["salt"]
	}
	v.current, v.restored = string(stored.Data["current"]), string(stored.Data["self"]) != string(stored.UID)
	for key, mode := range stored.Data {
		if name, found := strings.CutSuffix(key, "."+v1alpha1.KeyRegistrationType); found {
			field := func(key string) string { return string(stored.Data[name+"."+key]) }
			v.entries[name] = Entry{
				Mode: v1alpha1.RegistrationMode(mode), URL: field(v1alpha1.KeyRegistrationURL),
				Code: secret.New(field(v1alpha1.KeyRegCode)), Certificate: secret.New(field(v1alpha1.KeyCertificate)),
			}
		}
	}
	return v, nil
}

func notOurs(object *corev1.Secret) *reason.Problem {
	return reason.SecretConflict.Because("Secret %s/%s exists and is not Latchkey's: delete it", object.Namespace, object.Name)
}

func (v *vault) names() []string { return slices.Sorted(maps.Keys(v.entries)) }

func (v *vault) save(ctx context.Context, api client.Writer) (err error) {
	v.stored, err = kube.Save(ctx, api, v.source.Namespace, v.stored, func(next *corev1.Secret) error {
		next.Name, next.Type = vaultName(v.source), secretType
		next.Data = map[string][]byte{"salt": v.salt, "current": []byte(v.current), "self": []byte(next.UID)}
		for name, entry := range v.entries {
			for i, key := range known {
				next.Data[name+"."+key] = []byte(entry.fields()[i])
			}
		}
		v.source.Mark(&next.ObjectMeta)
		metav1.SetMetaDataLabel(&next.ObjectMeta, v1alpha1.LabelRole, "salt")
		return nil
	})
	return err
}
