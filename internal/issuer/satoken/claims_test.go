package satoken

import (
	"encoding/base64"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/latchkey-dev/latchkey/internal/kube/secret"
)

func webToken(algorithm, payload, signature string) string {
	encode := base64.RawURLEncoding.EncodeToString
	return encode([]byte(`{"alg":"`+algorithm+`"}`)) + "." + encode([]byte(payload)) + "." + signature
}

func TestReadClaims(t *testing.T) {
	const payload = `{"sub":"ci","aud":["api"],"iat":1,"exp":2,"kubernetes.io":{"namespace":"apps","secret":{"name":"record","uid":"7"}}}`
	want := Claims{Subject: "ci", Audiences: []string{"api"}, IssuedAt: 1, ExpiresAt: 2}
	want.Kubernetes.Namespace, want.Kubernetes.Secret = "apps", Object{Name: "record", UID: "7"}

	for name, token := range map[string]string{
		"an API server's token":               webToken("RS256", payload, "c2ln"),
		"another issuer's token":              webToken("EdDSA", payload, "c2ln"),
		"a token without its signature":       webToken("RS256", payload, ""),
		"a token cut where base64 cannot end": webToken("RS256", payload, "c2lnc"),
	} {
		t.Run("reads "+name, func(t *testing.T) {
			claims, err := ReadClaims(secret.New(token))
			require.NoError(t, err)
			require.Equal(t, want, claims)
		})
	}

	for name, token := range map[string]string{
		"nothing":                    "",
		"a bootstrap token":          "abcdef.0123456789abcdef",
		"a token of four parts":      webToken("RS256", payload, "c2ln.c2ln"),
		"a header that is not JSON":  "x" + webToken("RS256", payload, "c2ln"),
		"a payload that is not JSON": webToken("RS256", "private", "c2ln"),
	} {
		t.Run("refuses, and does not quote, "+name, func(t *testing.T) {
			_, err := ReadClaims(secret.New(token))
			require.EqualError(t, err, "the token is not a JSON Web Token")
		})
	}
}

func TestATokenPastTheLimitIsRefused(t *testing.T) {
	unsigned := webToken("RS256", `{"sub":"ci"}`, "")
	longest := unsigned + strings.Repeat("A", 16<<10-len(unsigned))

	claims, err := ReadClaims(secret.New(longest))
	require.NoError(t, err)
	require.Equal(t, "ci", claims.Subject)

	_, err = ReadClaims(secret.New(longest + "A"))
	require.EqualError(t, err, "the token is longer than 16 KiB")
}
