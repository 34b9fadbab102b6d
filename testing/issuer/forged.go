package issuer

import (
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
)

// Forgeries are tokens with these claims that no gateway may accept, each under what is wrong with it. The stranger is an issuer that it does not know.
func (i *Issuer) Forgeries(audience string, given Claims, stranger *Issuer) map[string]string {
	with := func(name string, value any) Claims {
		claims := i.Claims(audience, given)
		claims[name] = value
		return claims
	}
	key, strangers := i.Key(), stranger.Key()
	strangers.KeyID = key.KeyID
	public, err := x509.MarshalPKIXPublicKey(key.Public().Key)
	utilruntime.Must(err)
	shared := jose.JSONWebKey{KeyID: key.KeyID, Key: pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: public})}
	parts, other := strings.Split(i.Token(audience, given), "."), strings.Split(i.Token(audience, nil), ".")

	return map[string]string{
		"another audience":                   i.Token(audience+".example", given),
		"no audience":                        i.Token(audience, with("aud", nil)),
		"another issuer":                     stranger.Token(audience, given),
		"another issuer's name":              i.Token(audience, with("iss", stranger.URL)),
		"another's key":                      Sign(jose.SigningKey{Algorithm: jose.RS256, Key: strangers}, i.Claims(audience, given)),
		"another token's signature":          parts[0] + "." + parts[1] + "." + other[2],
		"alg: none":                          base64.RawURLEncoding.EncodeToString([]byte(`{"alg":"none"}`)) + "." + parts[1] + ".",
		"an HMAC keyed with the public key":  Sign(jose.SigningKey{Algorithm: jose.HS256, Key: shared}, i.Claims(audience, given)),
		"an algorithm that is not its key's": Sign(jose.SigningKey{Algorithm: jose.PS256, Key: key}, i.Claims(audience, given)),
		"expired":                            i.Token(audience, with("exp", time.Now().Add(-time.Second).Unix())),
		"no expiry":                          i.Token(audience, with("exp", nil)),
		"an expiry that is text":             i.Token(audience, with("exp", "never")),
		"no time of issue":                   i.Token(audience, with("iat", nil)),
		"issued in the future":               i.Token(audience, with("iat", time.Now().Add(time.Hour).Unix())),
		"not valid yet":                      i.Token(audience, with("nbf", time.Now().Add(time.Hour).Unix())),
	}
}
