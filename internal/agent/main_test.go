package agent

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/latchkey-dev/latchkey/internal/gateway/exchange"
	"github.com/latchkey-dev/latchkey/internal/kube/cluster"
)

// TestMain lets this binary be the agent too, for workflows and for client-go to run.
func TestMain(m *testing.M) {
	if len(os.Args) < 2 || os.Args[1] != "login" {
		m.Run()
	} else if Command().Execute() != nil {
		os.Exit(1)
	}
}

const aProof = "eyJhbGciOiJSUzI1NiJ9.eyJzdWIiOiJqb2IifQ.c2lnbmF0dXJl"

var start = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

// scene is a machine with an empty home, and one server that is both its gateway and its API server.
type scene struct {
	t         *testing.T
	home, url string
	ca, stdin string
	server    *httptest.Server
	clock     *clocktesting.FakeClock

	mu sync.Mutex
	// script answers the first logins, and the rest are granted.
	script []http.HandlerFunc
	asked  []exchange.Request
	tokens []string
}

func newScene(t *testing.T, script ...http.HandlerFunc) *scene {
	s := &scene{t: t, home: t.TempDir(), clock: clocktesting.NewFakeClock(start), script: script}
	mux := http.NewServeMux()
	mux.HandleFunc("POST "+exchange.Path, s.serveLogin)
	mux.HandleFunc("GET /whoami", func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, r.Header.Get("Authorization")) })
	s.server = httptest.NewUnstartedServer(mux)
	s.server.Config.ErrorLog = log.New(io.Discard, "", 0)
	s.server.StartTLS()
	t.Cleanup(s.server.Close)
	s.url, s.ca = s.server.URL, string(cluster.Bundle{s.server.Certificate()}.PEM())

	// These tests may themselves run in Actions.
	for _, name := range []string{"GITHUB_ACTIONS", envRequestURL, envRequestToken, envLaterSteps, envKubeconfig, envExecInfo} {
		t.Setenv(name, "")
	}
	t.Setenv("HOME", s.home)
	t.Setenv(envCA, s.ca)
	t.Setenv("ID_TOKEN", aProof)
	t.Chdir(s.home)
	return s
}

func (s *scene) serveLogin(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	body, _ := io.ReadAll(r.Body)
	request, refusal := exchange.ParseRequest(string(body))
	s.asked = append(s.asked, request)
	switch {
	case refusal != nil:
		answer(http.StatusBadRequest, refusal)(w, r)
	case len(s.asked) <= len(s.script):
		s.script[len(s.asked)-1](w, r)
	default:
		token := "granted." + rand.Text()
		s.tokens = append(s.tokens, token)
		answer(http.StatusOK, exchange.Answer{AccessToken: token, ExpiresIn: 3600, Server: s.url, CA: []byte(s.ca), Namespace: "apps"})(w, r)
	}
}

func answer(status int, body any) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_ = json.NewEncoder(w).Encode(body)
	}
}

// login gives the gateway and an access, which later flags replace.
func (s *scene) login(flags ...string) (stdout, stderr string, err error) {
	var out, log bytes.Buffer
	cmd := command(s.clock)
	cmd.SetArgs(append([]string{"login", "--gateway", s.url, "--access", "clusteraccess/ci"}, flags...))
	cmd.SetIn(strings.NewReader(s.stdin))
	cmd.SetOut(&out)
	cmd.SetErr(&log)
	err = cmd.ExecuteContext(s.t.Context())
	for _, hidden := range append([]string{aProof}, s.tokens...) {
		require.NotContains(s.t, log.String(), hidden)
	}
	return out.String(), log.String(), err
}

const fromEnv = "--jwt-env=ID_TOKEN"

func (s *scene) logsIn(flags ...string) (stderr string) {
	s.t.Helper()
	stdout, stderr, err := s.login(flags...)
	require.NoError(s.t, err)
	require.Empty(s.t, stdout)
	return stderr
}

func (s *scene) fails(want string, flags ...string) {
	s.t.Helper()
	stdout, _, err := s.login(flags...)
	require.ErrorContains(s.t, err, want)
	require.Empty(s.t, stdout)
	require.NoFileExists(s.t, ".kube/config")
}

func (s *scene) write(file, content string) string {
	require.NoError(s.t, os.MkdirAll(filepath.Dir(file), 0o700))
	require.NoError(s.t, os.WriteFile(file, []byte(content), 0o644))
	return file
}

func (s *scene) read(file string) string {
	content, err := os.ReadFile(file)
	require.NoError(s.t, err)
	return string(content)
}

func (s *scene) load(file string) *clientcmdapi.Config {
	config, err := clientcmd.LoadFromFile(file)
	require.NoError(s.t, err)
	require.NoError(s.t, clientcmd.Validate(*config))
	return config
}

func TestTheProgramLinksNoKubernetesClient(t *testing.T) {
	linked, err := exec.CommandContext(t.Context(), "go", "list", "-deps", "../../cmd/latchkey-agent").Output()
	require.NoError(t, err)
	require.Contains(t, string(linked), "x509roots/fallback")
	require.NotRegexp(t, `client-go/(rest|kubernetes)|k8s.io/api/|flant|helm|controller-runtime`, string(linked))
}
