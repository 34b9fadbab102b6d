package exchange

import (
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/latchkey-dev/latchkey/internal/kube/secret"
)

var valid = Request{Proof: secret.New("a.b.c"), Access: Access{Namespace: "apps", Name: "deploy"}}

func with(name string, values ...string) string {
	form := valid.Form()
	form[name] = values
	return form.Encode()
}

func TestARequestAsPeopleSendItIsReadLikeACleanOne(t *testing.T) {
	for _, body := range []string{
		valid.Form().Encode(),
		with("subject_token", "a.b.c\r\n"),
		with("subject_token_type", TypeIDToken),
		with("subject_token_type"),
		with("audience", " Access/apps/deploy"),
		with("audience", "accesses/apps/deploy"),
		with("requested_token_type", TypeAccessToken),
		"grant_type=" + GrantType + "&audience=access/apps/deploy&subject_token=a.b.c\n",
	} {
		request, refusal := ParseRequest(body)
		require.Nil(t, refusal, body)
		require.Equal(t, valid.Form(), request.Form(), body)
	}
}

func TestARequestThatIsWrongInItselfIsToldWhy(t *testing.T) {
	for body, want := range map[string]string{
		"":                                       "grant_type must be",
		`{"subject_token": "a.b.c"}`:             "send a form",
		"subject_token=%zz":                      "send a form",
		with("grant_type", "password"):           "unsupported_grant_type",
		with("subject_token"):                    "give the OIDC token",
		with("subject_token", "a.b.c", "d.e.f"):  "give subject_token only once",
		with("subject_token_type", "saml"):       "subject_token_type must be",
		with("audience", "access/deploy"):        "access/NAMESPACE/NAME",
		with("audience", "clusteraccess/a/b"):    "clusteraccess/NAME",
		with("audience", "access/apps/../other"): "access/NAMESPACE/NAME",
		with("audience", "secret/apps/deploy"):   "clusteraccess/NAME",
		with("scope", "view"):                    "leave out scope",
	} {
		_, refusal := ParseRequest(body)
		require.NotNil(t, refusal, body)
		require.Contains(t, refusal.Error(), want, body)
	}
}

func FuzzParseRequest(f *testing.F) {
	for _, body := range []string{valid.Form().Encode(), with("audience", "clusteraccess/ci"), with("audience", "access//"), "a;b=%", "{", "\x00=\xff"} {
		f.Add(body)
	}
	f.Fuzz(func(t *testing.T, body string) {
		request, refusal := ParseRequest(body)
		if refusal != nil {
			require.Less(t, len(refusal.Description), 120)
			_, marked := ParseRequest(body + "&audience=" + url.QueryEscape("MARK") + "&MARK=MARK")
			require.NotContains(t, marked.Error(), "MARK", "no refusal quotes the body")
			return
		}
		again, refusal := ParseRequest(request.Form().Encode())
		require.Nil(t, refusal)
		require.Equal(t, request.Form(), again.Form())
		require.False(t, strings.ContainsAny(request.Access.Namespace+request.Access.Name, "/%? \n"))
	})
}
