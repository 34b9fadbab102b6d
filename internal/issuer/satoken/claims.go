package satoken

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/latchkey-dev/latchkey/internal/kube/secret"
)

// Claims is what a ServiceAccount token says of itself. It is not secret, and not verified.
type Claims struct {
	Subject    string    `json:"sub"`
	Audiences  audiences `json:"aud"`
	IssuedAt   int64     `json:"iat"`
	ExpiresAt  int64     `json:"exp"`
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

// ReadClaims decodes a token's payload.
func ReadClaims(token secret.Value) (Claims, error) {
	var claims Claims
	if parts := strings.Split(token.Reveal(), "."); len(parts) == 3 {
		payload, err := base64.RawURLEncoding.DecodeString(parts[1])
		if err == nil && json.Unmarshal(payload, &claims) == nil {
			return claims, nil
		}
	}
	return Claims{}, errors.New("the token is not a JSON Web Token")
}

// audiences is a list, which other issuers write as a string if it has one item.
type audiences []string

func (a *audiences) UnmarshalJSON(text []byte) error {
	*a = []string{""}
	if json.Unmarshal(text, &(*a)[0]) == nil {
		return nil
	}
	return json.Unmarshal(text, (*[]string)(a))
}
