package cli

import (
	"encoding/base64"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const (
	webToken = "eyJhbGciOiJSUzI1NiJ9.eyJzdWIiOiJhIn0.c2lnbmF0dXJl"
	withUser = "current-context: a\ncontexts: [{name: a, context: {cluster: a, user: a}}]\nclusters: [{name: a, cluster: {}}]\nusers: [{name: a, user: {%s}}]\n"
)

func TestATokenIsReadAsPeopleFindIt(t *testing.T) {
	kubeconfig := strings.Replace(withUser, "%s", "token: "+webToken, 1)
	for _, input := range []string{
		webToken, "\ufeff " + webToken + "\r\n", `"` + webToken + `"`, "Authorization: Bearer " + webToken, "    token: " + webToken,
		webToken[:20] + "\n" + webToken[20:], kubeconfig, strings.ReplaceAll(kubeconfig, "\n", "\r\n"),
		base64.StdEncoding.EncodeToString([]byte(webToken)), base64.StdEncoding.EncodeToString([]byte(kubeconfig)),
	} {
		token, err := readToken(strings.NewReader(input))
		require.NoError(t, err, input)
		require.Equal(t, webToken, token.Reveal())
	}
}

func TestWhatIsNoTokenIsRefusedAndNotQuoted(t *testing.T) {
	for input, want := range map[string]string{
		" \n":                "stdin is empty",
		"SECRET and [SECRET": "not a kubeconfig",
		strings.Replace(withUser, "%s", "tokenFile: /SECRET", 1): "no inline token",
		strings.Repeat("SECRET", 1<<18):                          "over 1 MiB",
	} {
		_, err := readToken(strings.NewReader(input))
		require.ErrorContains(t, err, want)
		require.NotContains(t, err.Error(), "SECRET")
	}
}

func FuzzReadToken(f *testing.F) {
	f.Add("Bearer " + webToken)
	f.Add(withUser)
	f.Fuzz(func(t *testing.T, input string) {
		if token, err := readToken(strings.NewReader(input)); err == nil {
			require.NotEmpty(t, token.Reveal())
		}
	})
}
