package agent

import (
	"encoding/base64"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/latchkey-dev/latchkey/internal/gateway/exchange"
	"github.com/latchkey-dev/latchkey/testing/pki"
)

func TestAProofIsReadAsPeopleSaveIt(t *testing.T) {
	for name, saved := range map[string]string{
		"as it is":             aProof,
		"with a newline":       aProof + "\n",
		"with CRLF and spaces": " " + aProof + " \r\n\r\n",
		"with a BOM":           "\ufeff" + aProof + "\r\n",
		"by PowerShell":        "\xff\xfe" + strings.Join(strings.Split(aProof+"\r\n", ""), "\x00") + "\x00",
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			s.stdin = saved
			s.logsIn("--jwt-file", s.write("my token", saved))
			s.logsIn("--jwt-file", "-")
			require.Equal(t, []string{aProof, aProof}, []string{s.asked[0].Proof.Reveal(), s.asked[1].Proof.Reveal()})
		})
	}
}

func TestAnAccessAndAGatewayAreNamedAsPeopleTypeThem(t *testing.T) {
	for flags, want := range map[string]struct{ access, namespace string }{
		"--access=ClusterAccess/ci":            {"clusteraccess/ci", "apps"},
		"--access=clusteraccess/ci -n web":     {"clusteraccess/ci", "web"},
		"--access=access/apps/deploy":          {"access/apps/deploy", "apps"},
		"--access=access/apps/deploy -n apps":  {"access/apps/deploy", "apps"},
		"--access=access/deploy --namespace=a": {"access/a/deploy", "a"},
	} {
		t.Run(flags, func(t *testing.T) {
			s := newScene(t)
			s.logsIn(append(strings.Fields(flags), fromEnv, "--gateway", " "+s.url+"/\n")...)
			require.Equal(t, want.access, s.asked[0].Access.String())
			config := s.load(".kube/config")
			require.Equal(t, want.access+"@"+s.server.Listener.Addr().String(), config.CurrentContext)
			require.Equal(t, want.namespace, config.Contexts[config.CurrentContext].Namespace)
		})
	}
}

func TestAMistakeIsNamedBeforeAnythingIsSent(t *testing.T) {
	s := newScene(t)
	s.write("empty", "\n")
	s.write("json", `{"value": "`+aProof+`"}`)
	s.write("huge", strings.Repeat("a", maxInput+1))
	for flags, want := range map[string]string{
		"":                                     "give it with --jwt-file FILE or --jwt-env NAME",
		aProof:                                 "takes only flags",
		"--gateway=http://127.0.0.1:1":         "--gateway must be an https URL",
		"--gateway=127.0.0.1:1":                "--gateway must be an https URL",
		"--gateway=":                           "--gateway is empty",
		"--kubeconfig=":                        "--kubeconfig is empty",
		"--access=deploy":                      "clusteraccess/NAME or access/NAMESPACE/NAME",
		"--access=access/deploy":               "access/NAME with --namespace",
		"--access=access/apps/deploy -n other": "give one of them",
		"--access=access/deploy -n a/b":        "not the name of a namespace",
		"--jwt-env=A --jwt-file=b":             "either --jwt-file or --jwt-env",
		"--jwt-env=" + aProof:                  "with no $ before it",
		"--jwt-env=NOT_SET_ANYWHERE":           "id_tokens, with aud: " + s.url,
		"--jwt-file=" + aProof:                 "was given a token",
		"--jwt-file=missing":                   "missing: no such file",
		"--jwt-file=empty":                     "the file empty has no OIDC token",
		"--jwt-file=json":                      "an OIDC token and nothing else",
		"--jwt-file=huge":                      "over 1 MiB",
		"--jwt-file=- --exec":                  "cannot come from a pipe",
		"--ca-file=json":                       "--ca-file json must be one or more PEM certificates",
		"--ca-file=missing":                    "--ca-file: open missing",
		fromEnv + " --" + flagAsPlugin:         "only for kubectl",
	} {
		s.fails(want, strings.Fields(flags)...)
	}
	require.Empty(t, s.asked)
}

func TestOnlyTheGivenCAIsTrusted(t *testing.T) {
	s := newScene(t)
	other, err := pki.NewAuthority("other")
	require.NoError(t, err)
	s.fails("unknown authority: give its CA", fromEnv, "--ca-file", s.write("other", string(other.Cert)))
	t.Setenv(envCA, "")
	s.fails("certificate", fromEnv)
	t.Setenv(envCA, "ca.crt")
	s.fails("for a file, use --ca-file", fromEnv)
	require.Empty(t, s.asked)
	require.Equal(t, start, s.clock.Now(), "waiting would not help")

	s.logsIn(fromEnv, "--ca-file", s.write("ca.crt", "\ufeff"+strings.ReplaceAll(s.ca, "\n", "\r\n")))
	t.Setenv(envCA, base64.StdEncoding.EncodeToString([]byte(s.ca))+"\n")
	s.logsIn(fromEnv)
}

func TestAnAnswerThatIsNoTokenIsExplainedAndNotTriedAgain(t *testing.T) {
	granted := func(token, server, ca string) http.HandlerFunc {
		return answer(http.StatusOK, exchange.Answer{AccessToken: token, ExpiresIn: 600, Server: server, CA: []byte(ca)})
	}
	for want, handler := range map[string]http.HandlerFunc{
		"refused the login: no (invalid_request). Check that a login of clusteraccess/ci": answer(400, exchange.Invalid("no")),

		"login: bad [redacted] ::error::x": answer(400, exchange.Invalid("bad "+aProof+"\n::error::x")),
		"404 Not Found, and not as a":      http.NotFound,
		"follows no redirect":              http.RedirectHandler(exchange.Path, http.StatusTemporaryRedirect).ServeHTTP,
		"over 1 MiB":                       answer(200, strings.Repeat("a", maxInput)),
		"is not a gateway's":               func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "<html>") },
		"it has no token":                  granted("a\nb", "https://127.0.0.1:1", ""),
		"API server must be an https URL":  granted("a", "http://127.0.0.1:1", ""),
		"API server's CA must be":          granted("a", "https://127.0.0.1:1", "junk"),
	} {
		t.Run(want, func(t *testing.T) {
			s := newScene(t, handler)
			s.fails(want, fromEnv)
			require.Len(t, s.asked, 1)
		})
	}
}

func TestWhatMayPassIsWaitedOut(t *testing.T) {
	hangUp := func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }
	s := newScene(t, answer(429, nil), answer(502, nil), answer(503, nil), answer(504, nil), hangUp)
	require.Contains(t, s.logsIn(fromEnv), "Trying again: the answer was 429 Too Many Requests")
	require.Len(t, s.asked, 6)
}

func TestPatienceEnds(t *testing.T) {
	busy := answer(http.StatusServiceUnavailable, exchange.Refusal{Code: "temporarily_unavailable", Description: "not now"})
	s := newScene(t, slices.Repeat([]http.HandlerFunc{busy}, 100)...)
	s.fails("still answered 503 Service Unavailable after 30s: not now", fromEnv)
	require.Equal(t, patience, s.clock.Since(start))
	require.InDelta(t, 11, len(s.asked), 2, "the pauses grow")
}

func TestAGatewayThatSpeaksPlainHTTPGetsNoProof(t *testing.T) {
	s := newScene(t)
	plain := httptest.NewServer(s.server.Config.Handler)
	defer plain.Close()
	s.fails("HTTP response to HTTPS client", fromEnv, "--gateway=https://"+plain.Listener.Addr().String())
	require.Empty(t, s.asked)
	require.Equal(t, start, s.clock.Now())
}
