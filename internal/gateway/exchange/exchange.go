// Package exchange is what the gateway and its clients say to each other: a token exchange
// as in RFC 8693. It imports only secret and apimachinery's checks of names.
package exchange

import (
	"errors"
	"fmt"
	"net/url"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/latchkey-dev/latchkey/internal/kube/secret"
)

// Path is where a Request is posted, as a form.
const Path = "/token"

// The URNs of RFC 8693.
const (
	GrantType       = "urn:ietf:params:oauth:grant-type:token-exchange"
	TypeJWT         = "urn:ietf:params:oauth:token-type:jwt"
	TypeIDToken     = "urn:ietf:params:oauth:token-type:id_token"
	TypeAccessToken = "urn:ietf:params:oauth:token-type:access_token"
)

// Access names a ClusterAccess, or with a namespace an Access.
type Access struct{ Namespace, Name string }

var errAccess = errors.New("name an access as clusteraccess/NAME or access/NAMESPACE/NAME")

// ParseAccess reads what String returns. The kind may be in any case, and in the plural.
func ParseAccess(text string) (Access, error) {
	kind, rest, _ := strings.Cut(strings.TrimSpace(text), "/")
	var access Access
	switch strings.ToLower(kind) {
	case "clusteraccess", "clusteraccesses":
		access.Name = rest
	case "access", "accesses":
		access.Namespace, access.Name, _ = strings.Cut(rest, "/")
		if len(validation.IsDNS1123Label(access.Namespace)) > 0 {
			return Access{}, errAccess
		}
	}
	if len(validation.IsDNS1123Subdomain(access.Name)) > 0 {
		return Access{}, errAccess
	}
	return access, nil
}

// String is the access as the audience of a Request.
func (a Access) String() string {
	if a.Namespace == "" {
		return "clusteraccess/" + a.Name
	}
	return "access/" + a.Namespace + "/" + a.Name
}

// Request offers a proof for a token of an access.
type Request struct {
	// Proof is a JWT of the caller's own.
	Proof  secret.Value
	Access Access
}

// Form is the request's body.
func (r Request) Form() url.Values {
	return url.Values{
		"grant_type": {GrantType}, "subject_token_type": {TypeJWT}, "subject_token": {r.Proof.Reveal()}, "audience": {r.Access.String()},
	}
}

// ParseRequest reads a body. A refusal never quotes it, since any part may be the proof.
func ParseRequest(body string) (Request, *Refusal) {
	form, err := url.ParseQuery(body)
	if err != nil || strings.HasPrefix(strings.TrimSpace(body), "{") {
		return Request{}, Invalid("send a form, as application/x-www-form-urlencoded")
	}
	fields := map[string]string{}
	for _, name := range []string{"grant_type", "subject_token", "subject_token_type", "audience", "scope", "actor_token"} {
		if len(form[name]) > 1 {
			return Request{}, Invalid("give " + name + " only once")
		}
		// What is read from a file ends in a newline.
		fields[name] = strings.TrimSpace(form.Get(name))
	}
	access, err := ParseAccess(fields["audience"])
	switch given := fields["subject_token_type"]; {
	case fields["grant_type"] != GrantType:
		return Request{}, &Refusal{Code: "unsupported_grant_type", Description: "grant_type must be " + GrantType}
	case given != "" && given != TypeJWT && given != TypeIDToken:
		return Request{}, Invalid("subject_token_type must be " + TypeJWT)
	case fields["subject_token"] == "":
		return Request{}, Invalid("give the OIDC token as subject_token")
	case err != nil:
		return Request{}, Invalid("audience: " + err.Error())
	case fields["scope"] != "" || fields["actor_token"] != "":
		// The caller would take the token for less than it is.
		return Request{}, Invalid("a token has all of its access's rights: leave out scope and actor_token")
	default:
		return Request{Proof: secret.New(fields["subject_token"]), Access: access}, nil
	}
}

// Answer is a token, and what it takes to use it.
type Answer struct {
	AccessToken     string `json:"access_token"`
	IssuedTokenType string `json:"issued_token_type"`
	TokenType       string `json:"token_type"`
	// ExpiresIn is in seconds.
	ExpiresIn int64 `json:"expires_in"`

	// Server is the API server's URL, and CA its certificates in PEM. There are none where the system's roots are to be trusted.
	Server string `json:"server"`
	CA     []byte `json:"certificate_authority_data,omitempty"`
	// Namespace is set if the access has its rights in just one.
	Namespace string `json:"namespace,omitempty"`
}

// Refusal is the body of every other answer. With the status 429 or 503 it is worth trying again.
type Refusal struct {
	Code        string `json:"error"`
	Description string `json:"error_description"`
}

// Invalid is the refusal of a request that is wrong in itself, or whose proof is not accepted.
func Invalid(description string) *Refusal {
	return &Refusal{Code: "invalid_request", Description: description}
}

func (r *Refusal) Error() string { return fmt.Sprintf("%s (%s)", r.Description, r.Code) }
