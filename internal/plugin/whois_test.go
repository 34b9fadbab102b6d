package plugin

import (
	"encoding/base64"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const (
	bootstrapToken = "abcdef.0123456789abcdef"
	withUser       = "current-context: a\ncontexts: [{name: a, context: {cluster: a, user: a}}]\nclusters: [{name: a, cluster: {}}]\nusers: [{name: a, user: {%s}}]\n"
)

// webToken says RS256, and has a signature of 2,048 bits.
var webToken = "eyJhbGciOiJSUzI1NiJ9.eyJzdWIiOiJhIn0." + strings.Repeat("c2ln", 85) + "cw"

func inBase64(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

func wrapped(text string) string {
	return regexp.MustCompile(`.{1,76}`).ReplaceAllString(text, "  $0\r\n")
}

func TestATokenIsReadAsPeopleFindIt(t *testing.T) {
	for _, token := range []string{webToken, bootstrapToken} {
		kubeconfig := strings.Replace(withUser, "%s", "token: "+token, 1)
		inSecret := "kind: Secret\ndata:\n  config: " + inBase64(`{"bearerToken":"`+token+`"}`) + "\ntype: Opaque\n"
		for _, input := range []string{
			token, "\ufeff " + token + "\r\n", `"` + token + `"`, "Authorization: Bearer " + token, "    token: " + token + "\n    user: a",
			`{"log":"line\n` + token + `"}`, "curl https://a/?t=" + token + "&b", "I found " + token + ". Is it bad?", token + " " + token,
			wrapped(token) + "and more", kubeconfig, strings.ReplaceAll(kubeconfig, "\n", "\r\n"), inSecret, inBase64(inSecret),
			inBase64(token), inBase64(token + "\n"), inBase64(kubeconfig)[1:], wrapped(inBase64(kubeconfig)) + "type: a",
		} {
			found, err := readTokens(strings.NewReader(input))
			require.NoError(t, err, input)
			require.Len(t, found, 1, input)
			require.Equal(t, token, found[0].Token.Reveal(), input)
			require.False(t, found[0].Cut, input)
		}
	}
}

func TestEveryTokenIsFoundAndOneThatIsCutIsKnownToBe(t *testing.T) {
	found, err := readTokens(strings.NewReader(bootstrapToken + " and " + webToken[:200] + "..."))
	require.NoError(t, err)
	require.Len(t, found, 2)
	require.True(t, found[1].Cut)
}

func TestATokenOfAnotherFormIsKnownByTheWordsBeforeIt(t *testing.T) {
	found, err := readTokens(strings.NewReader(strings.Replace(withUser, "%s", "token: kubeconfig-u-abc:0123456789", 1)))
	require.NoError(t, err)
	require.Equal(t, "kubeconfig-u-abc:0123456789", found[0].Token.Reveal())
}

func TestWhatIsNoTokenIsRefusedAndNotQuoted(t *testing.T) {
	for input, want := range map[string]string{
		"": "found no token",
		"https://kubernetes.sixteenletterss1.example": "found no token",
		"SECRET": "found no token",
		strings.Replace(withUser, "%s", "tokenFile: /SECRET", 1): "found no token",
		strings.Repeat("eyJ SECRET ", 2001):                      "too much of the text",
		strings.Repeat("SECRET", 1<<18):                          "over 1 MiB",
	} {
		_, err := readTokens(strings.NewReader(input))
		require.ErrorContains(t, err, want)
		require.NotContains(t, err.Error(), "SECRET")
	}
}

func FuzzReadTokens(f *testing.F) {
	f.Add("Bearer " + webToken)
	f.Add(inBase64(withUser + bootstrapToken))
	f.Fuzz(func(t *testing.T, input string) {
		if found, err := readTokens(strings.NewReader(input)); err == nil {
			require.NotEmpty(t, found[0].Token.Reveal())
		}
	})
}
