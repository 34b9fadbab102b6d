package satoken

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"k8s.io/apimachinery/pkg/types"

	"github.com/latchkey-dev/latchkey/internal/kube/secret"
)

// MaxLength is more than the longest token. It also bounds how deep the JSON in one can nest, which go-jose does not.
const MaxLength = 16 << 10

var (
	// Algorithms are those with which an API server signs.
	Algorithms = []jose.SignatureAlgorithm{jose.RS256, jose.ES256, jose.ES384, jose.ES512}
	// AllAlgorithms has those of other issuers too, whose tokens a cluster may accept.
	AllAlgorithms = slices.Concat(Algorithms, []jose.SignatureAlgorithm{
		jose.RS384, jose.RS512, jose.PS256, jose.PS384, jose.PS512, jose.HS256, jose.HS384, jose.HS512, jose.EdDSA,
	})
)

// Claims is what a ServiceAccount token says of itself. It is not secret, and not verified.
type Claims struct {
	ID         string       `json:"jti,omitempty"`
	Subject    string       `json:"sub"`
	Audiences  jwt.Audience `json:"aud"`
	IssuedAt   int64        `json:"iat"`
	ExpiresAt  int64        `json:"exp"`
	Kubernetes struct {
		Namespace string `json:"namespace"`
		Account   Object `json:"serviceaccount"`
		Secret    Object `json:"secret"`
	} `json:"kubernetes.io"`
}

// Object is something that a token depends on.
type Object struct {
	Name string    `json:"name"`
	UID  types.UID `json:"uid"`
}

// ReadClaims decodes a token's payload, also of one that was cut off within its signature.
func ReadClaims(token secret.Value) (Claims, error) {
	text := token.Reveal()
	if len(text) > MaxLength {
		return Claims{}, fmt.Errorf("the token is longer than %d KiB", MaxLength>>10)
	}
	unsigned := text[:strings.LastIndex(text, ".")+1]
	var claims Claims
	parsed, err := jwt.ParseSigned(unsigned, AllAlgorithms)
	if err != nil || parsed.UnsafeClaimsWithoutVerification(&claims) != nil {
		// The library's errors can quote the token.
		return Claims{}, errors.New("the token is not a JSON Web Token")
	}
	return claims, nil
}
