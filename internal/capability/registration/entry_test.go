package registration

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/latchkey-dev/latchkey/internal/kube/secret"
)

// Registrations are named by this hash, so it may never change. The value is from an independent HMAC.
func TestTheNameHashIsStable(t *testing.T) {
	entry := Entry{Mode: "online", Code: secret.New("code"), URL: "https://a"}
	require.Equal(t, "8f29fc4211714b1b23337a27c68a7720", entry.NameHash([]byte("salt")))
}

func TestTheContentHashIsStable(t *testing.T) {
	entry := Entry{Mode: "offline", Certificate: secret.New("certificate")}
	require.Equal(t, "f62b86d2d87b0102182f35624d27c4a8", entry.ContentHash([]byte("salt")))
}

func FuzzWhiteSpaceChangesNothing(f *testing.F) {
	f.Add("Offline", "code", "", "certificate")
	f.Add("", "code", "https://a", "")
	f.Fuzz(func(t *testing.T, mode, code, url, certificate string) {
		parse := func(suffix string) (string, bool) {
			entry, _, err := Parse(map[string][]byte{
				"registrationType": []byte(mode + suffix), "regCode": []byte(code + suffix),
				"registrationUrl": []byte(url + suffix), "certificate": []byte(certificate + suffix),
			}, "")
			return entry.ContentHash([]byte("salt")), err == nil
		}
		clean, valid := parse("")
		padded, stillValid := parse(" \r\n")
		require.Equal(t, valid, stillValid)
		require.Equal(t, clean, padded)
	})
}
