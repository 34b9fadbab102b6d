package agent

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"github.com/stretchr/testify/require"

	"github.com/latchkey-dev/latchkey/internal/gateway/exchange"
	"github.com/latchkey-dev/latchkey/testing/actions"
	"github.com/latchkey-dev/latchkey/testing/issuer"
)

// runJob runs steps on a runner whose home and workspace are the scene's home.
func (s *scene) runJob(permissions, steps string) (actions.Result, error) {
	github := issuer.Start()
	defer github.Close()
	bin := s.t.TempDir()
	self, err := os.Executable()
	require.NoError(s.t, err)
	require.NoError(s.t, os.Symlink(self, filepath.Join(bin, "latchkey-agent")))
	runner := actions.Runner{
		Issuer: github, Vars: map[string]string{"GATEWAY": s.url + "/", "CA": s.ca}, Workspace: s.home,
		Env: []string{"PATH=" + bin + ":" + os.Getenv("PATH"), "HOME=" + s.home},
	}
	result, err := runner.Run(s.t.Context(), `
on: push
permissions: `+permissions+`
jobs:
  deploy:
    env:
      GATEWAY: ${{ vars.GATEWAY }}
      LATCHKEY_GATEWAY_CA: ${{ vars.CA }}
    steps:`+steps)
	for _, hidden := range append(result.Proofs, s.tokens...) {
		require.NotContains(s.t, result.Log, hidden)
	}
	return result, err
}

const (
	mayAsk    = "{id-token: write}"
	loginStep = `
      - run: latchkey-agent login --gateway "$GATEWAY" --access access/apps/deploy`
)

func TestAJobLogsInWithNothingStored(t *testing.T) {
	s := newScene(t)
	s.write(".kube/config", usersOwn)
	result, err := s.runJob(mayAsk, loginStep+` && ! grep '^$' "$GITHUB_ENV"
      - run: cat "$KUBECONFIG"; cp "$KUBECONFIG" copy; [[ $KUBECONFIG == "$RUNNER_TEMP"/* ]]`)
	require.NoError(t, err, result.Log)
	require.Contains(t, result.Log, "token: ***")
	require.Equal(t, []string{result.Proofs[0], s.tokens[0]}, result.Masked)
	require.Equal(t, "Bearer "+s.tokens[0], s.client("copy")())
	require.Equal(t, usersOwn, s.read(".kube/config"))

	proof, err := jwt.ParseSigned(s.asked[0].Proof.Reveal(), []jose.SignatureAlgorithm{jose.RS256})
	require.NoError(t, err)
	var claims issuer.Claims
	require.NoError(t, proof.UnsafeClaimsWithoutVerification(&claims))
	require.Subset(t, claims, issuer.Claims{"aud": s.url, "repository_id": "4711"})
}

func TestAllLoginsOfAJobShareOneKubeconfig(t *testing.T) {
	s := newScene(t)
	result, err := s.runJob(mayAsk, `
      - run: |
          printf UNENDED=line >>"$GITHUB_ENV"
          latchkey-agent login --gateway "$GATEWAY" --access clusteraccess/a
          latchkey-agent login --gateway "$GATEWAY" --access clusteraccess/b --exec`+loginStep+`
      - run: cp "$KUBECONFIG" copy; test "$UNENDED" = line`)
	require.NoError(t, err, result.Log)
	require.Len(t, s.load("copy").Contexts, 3)
}

func TestAJobsOwnKUBECONFIGWorksInTheSameStep(t *testing.T) {
	s := newScene(t)
	result, err := s.runJob(mayAsk, loginStep+` && cat "$KUBECONFIG" && test ! -s "$GITHUB_ENV"
        env: {KUBECONFIG: own}`)
	require.NoError(t, err, result.Log)
	require.Contains(t, result.Log, "token: ***")
}

func TestAJobWithoutThePermissionIsToldSo(t *testing.T) {
	result, err := newScene(t).runJob("{contents: read}", loginStep)
	require.ErrorContains(t, err, "exit status 1")
	require.Contains(t, result.Log, "give it `permissions: id-token: write`")
}

func TestARefusedProofIsMaskedToo(t *testing.T) {
	result, err := newScene(t, answer(http.StatusBadRequest, exchange.Invalid("no"))).runJob(mayAsk, loginStep)
	require.Error(t, err)
	require.Contains(t, result.Log, "the gateway refused the login")
	require.Equal(t, result.Proofs, result.Masked)
}

func TestARunnerThatGivesNoTokenIsNamed(t *testing.T) {
	s := newScene(t)
	result, err := s.runJob(mayAsk, `
      - run: ACTIONS_ID_TOKEN_REQUEST_TOKEN=stale latchkey-agent login --gateway "$GATEWAY" --access clusteraccess/ci`)
	require.Error(t, err)
	require.Contains(t, result.Log, "answered 401 Unauthorized, with no token")

	empty := httptest.NewServer(answer(http.StatusOK, struct{}{}))
	defer empty.Close()
	t.Setenv(envRequestToken, "bearer")
	t.Setenv(envRequestURL, empty.URL)
	s.fails("the runner's answer has no OIDC token")
	t.Setenv(envRequestURL, "nowhere")
	s.fails(envRequestURL + " is not a URL")
	require.Empty(t, s.asked)
}
