package e2e

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/latchkey-dev/latchkey/internal/gateway/exchange"
	"github.com/latchkey-dev/latchkey/testing/actions"
	"github.com/latchkey-dev/latchkey/testing/issuer"
	"github.com/latchkey-dev/latchkey/testing/manual"
	"github.com/latchkey-dev/latchkey/testing/tools"
)

// listedInApps is what each of the manual's jobs prints once it has logged in.
const listedInApps = "No resources found in apps namespace"

func theManualsJobsLogIn(d door) {
	d.kubectl("apply", "-f", example("access.yaml"))
	d.apply("%s", d.manual("Saying who may log in"))
	d.logIn(exchange.Access{Namespace: "apps", Name: "deploy"}, d.job(nil))
	d.together(map[string]func(cluster){
		"in GitHub Actions": d.with(aWorkflowLogsIn), "in GitLab": d.with(aPipelineLogsIn), "in a pod": d.with(aPodsAgentLogsIn), "with curl": d.with(curlLogsIn),
	})
}

// manual is the one block under a heading, for this gateway.
func (d door) manual(heading string) string {
	blocks := manual.Blocks(d.t, loginsPage, heading)
	require.Len(d.t, blocks, 1)
	return strings.ReplaceAll(blocks[0].Code, "https://latchkey.example", d.gateway.URL)
}

func (d door) gatewayCA() string {
	ca, err := os.ReadFile(d.gateway.CAFile)
	require.NoError(d.t, err)
	return string(ca)
}

func jobsPath() string {
	return "PATH=" + strings.Join([]string{filepath.Dir(program("latchkey-agent")), filepath.Dir(tools.Path("kubectl")), os.Getenv("PATH")}, ":")
}

// runJob runs a script in a home of its own, with nothing of this process's environment, and returns what it printed.
func (d door) runJob(dir, script string, env ...string) (string, error) {
	cmd := exec.CommandContext(d.t.Context(), "sh", "-ec", script)
	cmd.Dir, cmd.Env = dir, append([]string{jobsPath(), "HOME=" + dir, "LATCHKEY_GATEWAY_CA=" + d.gatewayCA()}, env...)
	said, err := cmd.CombinedOutput()
	require.NotContains(d.t, string(said), "eyJ", "a token is in the job's log")
	return string(said), err
}

func aWorkflowLogsIn(d door) {
	workflow := d.manual("GitHub Actions and Forgejo")
	runner := actions.Runner{Issuer: d.github, Vars: map[string]string{"LATCHKEY_GATEWAY_CA": d.gatewayCA()}, Env: []string{jobsPath()}}
	job, err := runner.Run(d.t.Context(), workflow+`      - run: |
          kubectl create configmap made-by-a-workflow
          for command in 'get pods -n other' 'get nodes' 'create role x --verb=get --resource=pods'; do kubectl $command 2>&1 | grep -i forbidden; done
          cat "$KUBECONFIG"
`)
	require.NoError(d.t, err, job.Log)
	require.Contains(d.t, job.Log, listedInApps)
	require.Contains(d.t, job.Log, "token: ***")
	require.Len(d.t, job.Masked, 2)
	for _, token := range job.Masked {
		d.known("a workflow's token", token)
	}
	require.Empty(d.t, d.leaks.Search(map[string]string{"the job's log": job.Log}))

	runner.Claims = issuer.Claims{"ref": "refs/pull/7/merge"}
	job, err = runner.Run(d.t.Context(), workflow)
	require.ErrorContains(d.t, err, "step 1")
	require.Contains(d.t, job.Log, "the gateway refused the login")
	require.Contains(d.t, d.gatewayLog(), `the claim ref is \"refs/pull/7/merge\", and a login wants refs/heads/main`)
}

func aPipelineLogsIn(d door) {
	var jobs map[string]struct {
		Tokens map[string]struct{ Aud string } `json:"id_tokens"`
		Script []string
	}
	require.NoError(d.t, yaml.UnmarshalStrict([]byte(d.manual("GitLab")), &jobs))
	run := func(kind string) (string, error) {
		var env []string
		for name, token := range jobs["deploy"].Tokens {
			claims := issuer.Claims{"sub": "project_path:acme/shop:ref_type:" + kind, "project_id": "815", "ref_type": kind, "ref": "release/1.2"}
			env = append(env, name+"="+d.known("a pipeline's proof", d.gitlab.Token(token.Aud, claims)))
		}
		return d.runJob(d.t.TempDir(), strings.Join(jobs["deploy"].Script, "\n"), env...)
	}
	said, err := run("branch")
	require.NoError(d.t, err, said)
	require.Contains(d.t, said, listedInApps)
	said, _ = run("tag")
	require.Contains(d.t, said, "the gateway refused the login")
}

// aPodsAgentLogsIn takes the kubelet's part: it asks for the projected token, and runs the container's command.
func aPodsAgentLogsIn(d door) {
	manifest, edge, dir := d.manual("A pod in another cluster"), cluster{d.edge, d.t}, d.t.TempDir()
	edge.apply("%s", manifest)
	var pod corev1.Pod
	require.NoError(d.t, yaml.UnmarshalStrict([]byte(manifest), &pod))
	projected, container := pod.Spec.Volumes[0].Projected.Sources[0].ServiceAccountToken, pod.Spec.Containers[0]
	proof := d.known("a pod's token", edge.kubectl("create", "token", pod.Spec.ServiceAccountName, "-n", pod.Namespace,
		"--bound-object-kind=Pod", "--bound-object-name", pod.Name, "--audience", projected.Audience))
	require.NoError(d.t, os.WriteFile(filepath.Join(dir, projected.Path), []byte(proof), 0o600))

	said, err := d.runJob(dir, strings.ReplaceAll(container.Args[0], container.VolumeMounts[0].MountPath, dir)+"cat ~/.kube/config")
	require.NoError(d.t, err, said)
	require.Contains(d.t, said, listedInApps)
	require.Contains(d.t, said, "--exec-credential")
}

func curlLogsIn(d door) {
	dir := d.t.TempDir()
	require.NoError(d.t, os.Symlink(d.gateway.CAFile, filepath.Join(dir, "gateway-ca.crt")))
	said, err := d.runJob(dir, d.manual("With curl"), "ID_TOKEN="+d.job(nil))
	require.NoError(d.t, err, said)
	body, err := os.ReadFile(filepath.Join(dir, "answer.json"))
	require.NoError(d.t, err)
	var answer exchange.Answer
	require.NoError(d.t, json.Unmarshal(body, &answer))
	d.known("a token from the gateway", answer.AccessToken)
	require.True(d.t, d.can(d.holder(answer), "get deployments"))
}
