package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/latchkey-dev/latchkey/internal/kube/secret"
)

// The runners of GitHub and Forgejo both set these.
const (
	envRequestURL   = "ACTIONS_ID_TOKEN_REQUEST_URL"
	envRequestToken = "ACTIONS_ID_TOKEN_REQUEST_TOKEN"
	envLaterSteps   = "GITHUB_ENV"
	envJobDirectory = "RUNNER_TEMP"
)

// inActions reports whether a runner reads this program's output for commands.
func inActions() bool { return os.Getenv("GITHUB_ACTIONS") == "true" }

// mask has the runner hide a secret in the rest of the job's log.
func mask(out io.Writer, value secret.Value) {
	if inActions() {
		fmt.Fprintf(out, "::add-mask::%s\n", value.Reveal())
	}
}

func askRunner(ctx context.Context, audience string, retrier retrier) (string, error) {
	given, bearer := os.Getenv(envRequestURL), os.Getenv(envRequestToken)
	if given == "" || bearer == "" {
		if inActions() {
			return "", errors.New("this job may not ask for one: give it `permissions: id-token: write`, or in Forgejo " +
				"`enable-openid-connect: true`. A pull request from a fork gets none")
		}
		return "", errors.New("outside GitHub Actions and Forgejo, give it with --jwt-file FILE or --jwt-env NAME")
	}
	// A Forgejo may serve plain HTTP, and then its runner sends it this same bearer token.
	address, err := url.Parse(given)
	if err != nil || address.Host == "" || !slices.Contains([]string{"https", "http"}, address.Scheme) {
		return "", fmt.Errorf("%s is not a URL", envRequestURL)
	}
	address.RawQuery = strings.TrimPrefix(address.RawQuery+"&audience="+url.QueryEscape(audience), "&")

	answered, err := retrier.send(ctx, newHTTPClient(nil), request{
		method: http.MethodGet, url: address.String(), header: http.Header{"Authorization": {"Bearer " + bearer}},
	})
	if err != nil {
		return "", fmt.Errorf("ask %s: %w", address.Host, err)
	}
	var token struct{ Value string }
	if answered.status != http.StatusOK || json.Unmarshal(answered.body, &token) != nil {
		return "", fmt.Errorf("%s answered %s, with no token", address.Host, answered)
	}
	return token.Value, nil
}

// jobKubeconfig is a file of this job's own, which the later steps have as KUBECONFIG.
func jobKubeconfig() (string, error) {
	exports, err := os.OpenFile(os.Getenv(envLaterSteps), os.O_RDWR|os.O_APPEND, 0) //nolint:gosec // The runner names this file.
	if err != nil {
		return "", fmt.Errorf("cannot set %s for later steps through %s, so give --kubeconfig: %w", envKubeconfig, envLaterSteps, err)
	}
	defer exports.Close()
	exported, err := readText(exports)
	if err != nil {
		return "", fmt.Errorf("read %s: %w", envLaterSteps, err)
	}
	// An earlier login of this same step has made one already.
	for _, line := range slices.Backward(strings.Split(exported, "\n")) {
		if files, found := strings.CutPrefix(line, envKubeconfig+"="); found && files != "" {
			return kubectlsFile(files)
		}
	}
	// The name is random, since a runner may share this directory among jobs.
	dir, err := os.MkdirTemp(os.Getenv(envJobDirectory), "latchkey-")
	if err != nil {
		return "", fmt.Errorf("make a directory in %s: %w", envJobDirectory, err)
	}
	file := filepath.Join(dir, "kubeconfig")
	line := envKubeconfig + "=" + file + "\n"
	// The last line may have no end, and Forgejo's runner refuses an empty one.
	if exported != "" && !strings.HasSuffix(exported, "\n") {
		line = "\n" + line
	}
	_, err = exports.WriteString(line)
	return file, err
}
