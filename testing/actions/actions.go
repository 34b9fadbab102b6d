// Package actions stands in for GitHub's runner and its endpoint for OIDC tokens, their unkind habits too.
package actions

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/latchkey-dev/latchkey/testing/issuer"
)

// Claims are those of a job on the main branch of one repository. GitHub gives numbers as strings.
func Claims() issuer.Claims {
	return issuer.Claims{
		"sub": "repo:acme/shop:ref:refs/heads/main", "repository": "acme/shop", "repository_id": "4711",
		"repository_owner": "acme", "repository_owner_id": "42", "ref": "refs/heads/main", "ref_type": "branch",
		"event_name": "push", "run_id": "9000000001", "run_attempt": "1",
	}
}

// Runner runs workflows.
type Runner struct {
	Issuer *issuer.Issuer
	// Claims replace those of the function Claims, and a nil one removes.
	Claims issuer.Claims
	// Vars are the repository's variables. One that is missing is empty, as on GitHub.
	Vars map[string]string
	// Env is the machine's own environment, as NAME=value. Of this process's, a step gets only PATH.
	Env []string
	// Workspace is where the steps start. By default it is an empty directory.
	Workspace string
}

// Result is what a job has left behind.
type Result struct {
	// Log is as GitHub shows it, with *** for what had been masked by then.
	Log string
	// Proofs are the OIDC tokens that the job was given, and Masked all that it asked to hide.
	Proofs, Masked []string
}

// Run runs the run: steps of a workflow with one job, until one fails. The Result is also set with an error.
func (r Runner) Run(ctx context.Context, workflow string) (Result, error) {
	parsed, err := parse(workflow, r.Vars)
	if err != nil {
		return Result{}, err
	}
	dir, err := os.MkdirTemp("", "runner-")
	if err != nil {
		return Result{}, err
	}
	defer os.RemoveAll(dir)
	endpoint := &tokenEndpoint{runner: r, bearer: rand.Text()}
	server := httptest.NewServer(endpoint)

	running := &job{dir: dir, exported: parsed.Env, log: &log{masks: []string{endpoint.bearer}}}
	if err = running.prepare(r); err == nil {
		if parsed.mayAskForToken() {
			running.machine["ACTIONS_ID_TOKEN_REQUEST_URL"] = server.URL + tokenPath + "?api-version=2.0"
			running.machine["ACTIONS_ID_TOKEN_REQUEST_TOKEN"] = endpoint.bearer
		}
		err = running.run(ctx, parsed.Steps)
	}
	server.Close()
	return Result{Log: running.log.shown.String(), Proofs: endpoint.issued, Masked: running.log.masks[1:]}, err
}

// tokenPath has two slashes in a row, as GitHub's does.
const tokenPath = "/1//idtoken/plan/job"

type tokenEndpoint struct {
	runner Runner
	bearer string

	mu     sync.Mutex
	issued []string
}

func (e *tokenEndpoint) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	scheme, bearer, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	query := r.URL.Query()
	switch {
	case !strings.EqualFold(scheme, "Bearer") || bearer != e.bearer:
		http.Error(w, "no valid bearer token", http.StatusUnauthorized)
	case r.Method != http.MethodGet || r.URL.Path != tokenPath || query.Get("api-version") != "2.0":
		http.Error(w, "this is not the URL that the job was given", http.StatusBadRequest)
	default:
		audience, claims := query.Get("audience"), Claims()
		if audience == "" {
			audience = "https://github.example/acme"
		}
		maps.Copy(claims, e.runner.Claims)
		token := e.runner.Issuer.Token(audience, claims)
		e.mu.Lock()
		defer e.mu.Unlock()
		e.issued = append(e.issued, token)
		_ = json.NewEncoder(w).Encode(map[string]string{"value": token})
	}
}

// job is one that is running.
type job struct {
	dir string
	// A step's log shows what is exported, and not what the machine has.
	machine, exported variables
	log               *log
}

func (j *job) prepare(r Runner) error {
	j.machine = variables{"PATH": os.Getenv("PATH"), "CI": "true", "GITHUB_ACTIONS": "true"}
	for _, name := range []string{"HOME", "RUNNER_TEMP", "GITHUB_WORKSPACE"} {
		j.machine[name] = filepath.Join(j.dir, strings.ToLower(name))
		if err := os.Mkdir(j.machine[name], 0o700); err != nil {
			return err
		}
	}
	if r.Workspace != "" {
		j.machine["GITHUB_WORKSPACE"] = r.Workspace
	}
	for _, variable := range r.Env {
		name, value, _ := strings.Cut(variable, "=")
		j.machine[name] = value
	}
	return nil
}

func (j *job) run(ctx context.Context, steps []step) error {
	for i, next := range steps {
		if next.Uses != "" {
			continue
		}
		if err := j.runStep(ctx, next); err != nil {
			j.log.line("##[error]" + err.Error())
			return fmt.Errorf("step %d: %w", i+1, err)
		}
	}
	return nil
}

func (j *job) runStep(ctx context.Context, s step) error {
	script, envFile, pathFile := filepath.Join(j.dir, "step.sh"), filepath.Join(j.dir, "set_env"), filepath.Join(j.dir, "add_path")
	if err := errors.Join(os.WriteFile(script, []byte(s.Run), 0o600), os.WriteFile(envFile, nil, 0o600), os.WriteFile(pathFile, nil, 0o600)); err != nil {
		return err
	}
	// A pipe hides a failure unless the step names its shell.
	args := []string{"-e", script}
	if s.Shell == "bash" {
		args = []string{"--noprofile", "--norc", "-e", "-o", "pipefail", script}
	}
	shown := j.exported.with(s.Env)
	j.log.header(s.Run, shown)

	cmd := exec.CommandContext(ctx, "bash", args...)
	cmd.Env = j.machine.with(shown).with(variables{"GITHUB_ENV": envFile, "GITHUB_PATH": pathFile}).list("=")
	cmd.Dir, cmd.WaitDelay = j.machine["GITHUB_WORKSPACE"], time.Second
	output, err := cmd.CombinedOutput()
	j.log.output(string(output))
	if err != nil {
		return err
	}

	exports, envErr := os.ReadFile(envFile)
	paths, pathErr := os.ReadFile(pathFile)
	for line := range strings.Lines(string(paths)) {
		j.machine["PATH"] = strings.TrimSpace(line) + ":" + j.machine["PATH"]
	}
	exported, err := parseExports(string(exports))
	j.exported = j.exported.with(exported)
	return errors.Join(envErr, pathErr, err)
}
