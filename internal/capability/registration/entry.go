package registration

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/kube/cluster"
	"github.com/latchkey-dev/latchkey/internal/kube/secret"
)

// Each entry is kept until its Registration is gone, and all share one Secret.
const (
	maxCode        = 4 << 10
	maxCertificate = 128 << 10
)

// known has an entrypoint's keys, in the order of Entry.fields.
var known = []string{v1alpha1.KeyRegistrationType, v1alpha1.KeyRegCode, v1alpha1.KeyRegistrationURL, v1alpha1.KeyCertificate}

// Entry is what an entrypoint asks for.
type Entry struct {
	Mode        v1alpha1.RegistrationMode
	URL         string
	Code        secret.Value
	Certificate secret.Value
}

// Parse reads an entrypoint's data, and also returns the keys that it had no
// use for. Its errors name a key, and never quote a value.
func Parse(data map[string][]byte, defaultURL string) (entry Entry, ignored []string, err error) {
	values := map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(data)) {
		value := strings.TrimSpace(strings.TrimPrefix(string(data[key]), "\ufeff"))
		// Taking registrationURL for an unknown key would send the code to the default URL.
		switch index := slices.IndexFunc(known, func(name string) bool { return strings.EqualFold(name, key) }); {
		case index < 0:
			ignored = append(ignored, key)
		case values[known[index]] != "":
			return Entry{}, nil, fmt.Errorf("key %s is there twice, in different letter case: remove one", known[index])
		default:
			values[known[index]] = value
		}
	}

	entry.Mode = cmp.Or(v1alpha1.RegistrationMode(strings.ToLower(values[v1alpha1.KeyRegistrationType])), v1alpha1.Online)
	entry.Code = secret.New(values[v1alpha1.KeyRegCode])
	var unused string
	switch entry.Mode {
	case v1alpha1.Online:
		unused = v1alpha1.KeyCertificate
		if entry.Code.Reveal() == "" {
			return Entry{}, nil, fmt.Errorf("key %s is required when online: add it", v1alpha1.KeyRegCode)
		}
		entry.URL = cmp.Or(values[v1alpha1.KeyRegistrationURL], strings.TrimSpace(defaultURL))
		if _, err := cluster.ParseURL(entry.URL); err != nil && entry.URL != "" {
			return Entry{}, nil, fmt.Errorf("key %s %w", v1alpha1.KeyRegistrationURL, err)
		}
	case v1alpha1.Offline:
		unused, entry.Certificate = v1alpha1.KeyRegistrationURL, secret.New(values[v1alpha1.KeyCertificate])
	default:
		return Entry{}, nil, fmt.Errorf("key %s must be online or offline", v1alpha1.KeyRegistrationType)
	}
	if values[unused] != "" {
		ignored = append(ignored, unused)
	}
	for _, key := range known {
		limit := maxCode
		if key == v1alpha1.KeyCertificate {
			limit = maxCertificate
		}
		if len(values[key]) > limit {
			return Entry{}, nil, fmt.Errorf("key %s is longer than the limit, %d KiB", key, limit>>10)
		}
	}
	return entry, ignored, nil
}

func (e Entry) fields() []string {
	return []string{string(e.Mode), e.Code.Reveal(), e.URL, e.Certificate.Reveal()}
}

// NameHash covers the mode, the code and the URL.
func (e Entry) NameHash(salt []byte) string { return hash(salt, e.fields()[:3]) }

// ContentHash covers the certificate as well.
func (e Entry) ContentHash(salt []byte) string { return hash(salt, e.fields()) }

// hash is keyed, so that a label does not let anyone test a guess at the code.
func hash(salt []byte, fields []string) string {
	mac := hmac.New(sha256.New, salt)
	for _, field := range fields {
		mac.Write(binary.BigEndian.AppendUint64(nil, uint64(len(field))))
		mac.Write([]byte(field))
	}
	return hex.EncodeToString(mac.Sum(nil)[:16])
}
