package agent

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

const usersOwn = `
apiVersion: v1
kind: Config
current-context: mine
clusters: [{name: mine, cluster: {server: "https://127.0.0.1:1", from-a-newer-kubectl: kept}}]
users: [{name: mine, user: {token: "0123"}}]
contexts: [{name: mine, context: {cluster: mine, user: mine}}]
`

// client returns a function that says with which token client-go reaches the API server.
func (s *scene) client(file string) (whoami func() string) {
	config, err := clientcmd.NewDefaultClientConfig(*s.load(file), nil).ClientConfig()
	require.NoError(s.t, err)
	client, err := rest.HTTPClientFor(config)
	require.NoError(s.t, err)
	return func() string {
		request, err := http.NewRequestWithContext(s.t.Context(), http.MethodGet, config.Host+"/whoami", nil)
		require.NoError(s.t, err)
		response, err := client.Do(request)
		require.NoError(s.t, err)
		defer response.Body.Close()
		seen, err := io.ReadAll(response.Body)
		require.NoError(s.t, err)
		return string(seen)
	}
}

func TestALoginIsAddedToWhatTheUserHas(t *testing.T) {
	s := newScene(t)
	s.write(".kube/config", usersOwn)
	require.Contains(t, s.logsIn(fromEnv), "until 2030-01-01T13:00:00Z")
	s.logsIn(fromEnv)

	require.Equal(t, "Bearer "+s.tokens[1], s.client(".kube/config")())
	config := s.load(".kube/config")
	require.Len(t, config.Contexts, 2)
	require.Equal(t, "0123", config.AuthInfos["mine"].Token)
	require.Contains(t, s.read(".kube/config"), "from-a-newer-kubectl: kept")
	require.NotContains(t, s.read(".kube/config"), s.tokens[0])

	left, err := os.ReadDir(".kube")
	require.NoError(t, err)
	require.Len(t, left, 1)
	info, err := left[0].Info()
	require.NoError(t, err)
	require.Equal(t, os.FileMode(0o600), info.Mode())
}

func TestTheFileIsTheOneThatKubectlWouldUse(t *testing.T) {
	for name, row := range map[string]struct {
		variable, want string
		flags          []string
	}{
		"the first that exists":    {variable: ":missing:own:other", want: "own"},
		"the first if none exists": {variable: "new/one:new/two", want: "new/one"},
		"what a link leads to":     {variable: "link", want: "own"},
		"an empty one":             {variable: "empty", want: "empty"},
		"the flag's before all":    {variable: "own", flags: []string{"--kubeconfig=other"}, want: "other"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			s.write("other", usersOwn)
			s.write("empty", "")
			require.NoError(t, os.Symlink(s.write("own", usersOwn), "link"))
			t.Setenv(envKubeconfig, row.variable)
			s.logsIn(append(row.flags, fromEnv)...)
			require.Contains(t, s.read(row.want), s.tokens[0])
			require.NoDirExists(t, ".kube")
		})
	}
}

func TestWhatIsNoKubeconfigIsLeftAlone(t *testing.T) {
	s := newScene(t)
	for _, content := range []string{"some notes", "{kind: Deployment}", "{replicas: 2}", "{kind: Config, users: 3}", "kind: [Config"} {
		s.fails("file is not a kubeconfig, and was left as it is", fromEnv, "--kubeconfig", s.write("file", content))
		require.Equal(t, content, s.read("file"))
	}
	s.fails("is not a regular file", fromEnv, "--kubeconfig", s.home)
}

func TestKubectlsLockIsRespected(t *testing.T) {
	s := newScene(t)
	s.write(".kube/config.lock", "")
	s.fails("config.lock says that another program is changing it", fromEnv)
	require.FileExists(t, ".kube/config.lock")
}

func TestClientGoLogsInAgainWithTheRenewedProof(t *testing.T) {
	s := newScene(t)
	t.Setenv(envCA, "")
	require.NoError(t, os.Symlink(s.write("first", aProof), "token"))
	s.logsIn("--exec", "--jwt-file=token", "--ca-file", s.write("ca.crt", s.ca))
	require.NotContains(t, s.read(".kube/config"), s.tokens[0])
	require.NotContains(t, s.read(".kube/config"), aProof)

	require.NoError(t, os.Remove("token"))
	require.NoError(t, os.Symlink(s.write("second", aProof+"2"), "token"))
	t.Chdir(t.TempDir())
	t.Setenv(envCA, "that of another gateway")
	whoami := s.client(filepath.Join(s.home, ".kube", "config"))
	seen := whoami()
	require.Equal(t, "Bearer "+s.tokens[1], seen)
	require.Equal(t, aProof+"2", s.asked[1].Proof.Reveal())
	require.Equal(t, seen, whoami(), "a client keeps its token until that is due")
}

func TestAPluginPrintsOnlyItsCredentialAlsoInActions(t *testing.T) {
	s := newScene(t, answer(http.StatusServiceUnavailable, nil))
	t.Setenv("GITHUB_ACTIONS", "true")
	t.Setenv(envExecInfo, "{}")
	stdout, _, err := s.login(fromEnv, "--"+flagAsPlugin)
	require.NoError(t, err)
	require.JSONEq(t, `{"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "spec": {"interactive": false},
		"status": {"token": "`+s.tokens[0]+`", "expirationTimestamp": "2030-01-01T12:59:00Z"}}`, stdout)
	require.NoDirExists(t, ".kube")
}
