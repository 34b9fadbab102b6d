package e2e

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/latchkey-dev/latchkey/testing/tools"
)

func TestOperating(t *testing.T) {
	t.Parallel()
	c := newFullCluster(t)
	require.NoError(t, c.InstallCRDs(t.Context(), filepath.Join(tools.Root(), "crds")))
	c.access("early", editApps)
	c.start("")
	c.namespaces("fleet")
	c.joinSecret("worker", "")
	c.workloadSecret("vm", "")
	c.readyAccess("ci", editApps)
	c.invite("edge", "")
	pair{c, c}.independent("remote", viewApps)
	c.nodeGroup("broken", "latchkey.dev/ttl: banana")

	c.together(map[string]func(cluster){
		"the drill for a node token":           drill("nodegroup/worker", func(c cluster, held string) bool { return c.logsIn(held) }),
		"the drill for a workload token":       drill("workloadgroup/vm -n vm", func(c cluster, held string) bool { return c.reviewed(held, "istio-ca") }),
		"the drill for a kubeconfig":           drill("clusteraccess/ci", logsInWithin),
		"the drill for a remote kubeconfig":    drill("clusteraccess/remote", logsInWithin),
		"the drill for an invitation":          drill("clusterinvitation/edge -n fleet-default", logsInWithin),
		"whois trusts nothing in a kubeconfig": whoisStranger,
		"whois finds what is published":        whoisFinds,
		"whois gives no false all-clear":       whoisDoubts,
		"a copy is no credential":              copiedSecret,
		"a tenant gets what they may know":     tenantsQuestions,
		"an ended access is not resumed":       resumeEnded,
		"no flag is ignored in silence":        ignoredFlags,
		"status and describe give the cure":    statusAndDescribe,
		"suspend, resume and rotate":           suspendAndResume,
		"a tenant sees and revokes their own":  tenantsView,
		"admit shows what is asked for":        admitEarly,
		"audit suggests a working replacement": auditSuggests,
		"each dashboard query returns data":    dashboardHasData,
		"alerts are rendered once they can be": alertsArriveWithTheirCRD,
	})
	c.step("join prints each form", func(c cluster) {
		forms := map[string]string{"script": "#!/bin/sh", "kubeadm": "kind: JoinConfiguration", "cloud-init": "#cloud-config"}
		if inDeckhouse {
			forms = map[string]string{"script": "/var/lib/bashible", "cloud-init": "- /bin/bash"}
			c.pluginFails("", "join worker --format kubeadm", "kubeadm cannot join")
		}
		for form, sign := range forms {
			printed := c.plugin("join worker --format " + form)
			require.Contains(c.t, printed, sign)
			require.Contains(c.t, printed, token(c.secret(home, "join-worker")))
		}
	})
	c.step("nothing leaks", nothingLeaks)
	c.step("the module outlives the alerts' CRD", alertsGoWithTheirCRD)
	if !inDeckhouse {
		c.step("deploy/ gives every right that was needed", func(c cluster) {
			log, err := os.ReadFile(c.latchkey.Log)
			require.NoError(c.t, err)
			require.Empty(c.t, regexp.MustCompile(`serviceaccount:latchkey:latchkey\S* cannot .{80}`).FindString(string(log)))
		})
	}
	c.step("no command succeeds while Latchkey is down", func(c cluster) {
		c.stop()
		for _, command := range []string{"rotate", "revoke --yes", "suspend --yes"} {
			c.pluginFails("", command+" nodegroup/worker --timeout=2s", "check that it is running")
		}
	})
	c.step("purge leaves nothing", purgeAll)
}

// tryPlugin also checks that only get and join print a secret.
func (c cluster) tryPlugin(stdin, command string) (stdout, stderr string, err error) {
	c.t.Helper()
	cmd := exec.CommandContext(c.t.Context(), c.pluginPath, strings.Fields(command)...)
	var out, errOut strings.Builder
	cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = []string{"HOME=" + c.Dir, "KUBECONFIG=" + c.Kubeconfig}, strings.NewReader(stdin), &out, &errOut
	err = cmd.Run()
	printed := map[string]string{"stderr": errOut.String()}
	if !strings.HasPrefix(command, "get") && !strings.HasPrefix(command, "join") {
		printed["stdout"] = out.String()
	}
	require.Empty(c.t, c.leaks.Search(printed), command)
	require.NotContains(c.t, out.String(), "\x1b", "there is no colour in a pipe")
	return out.String(), errOut.String(), err
}

func (c cluster) plugin(command string, stdin ...string) string {
	c.t.Helper()
	stdout, stderr, err := c.tryPlugin(strings.Join(stdin, ""), command)
	require.NoError(c.t, err, "%s: %s", command, stderr)
	return stdout
}

func (c cluster) pluginFails(stdin, command, saying string) {
	c.t.Helper()
	_, stderr, err := c.tryPlugin(stdin, command)
	require.Error(c.t, err, command)
	require.Contains(c.t, stderr, saying)
}

var tokenField = regexp.MustCompile(`token: (\S+)`)

func logsInWithin(c cluster, file string) bool {
	return c.logsIn(tokenField.FindStringSubmatch(file)[1])
}

// drill is what someone on call does with a leaked credential.
func drill(source string, works func(cluster, string) bool) func(cluster) {
	return func(c cluster) {
		leaked := c.plugin("get " + source)
		c.plugin("rotate " + source)
		verdict := c.plugin("whois -o json", leaked)
		require.True(c.t, gjson.Get(verdict, "works").Bool())
		require.Equal(c.t, "kubectl latchkey revoke "+source, gjson.Get(verdict, "revoke").Str)

		// Whoever has the token keeps it in the API server's cache until the last moment.
		revoked := make(chan error)
		go func() {
			_, _, err := c.tryPlugin("y\n", "revoke "+source)
			revoked <- err
		}()
		c.eventually("revoke to return", func() bool {
			select {
			case err := <-revoked:
				require.NoError(c.t, err)
				return true
			default:
				works(c, leaked)
				return false
			}
		})
		require.False(c.t, works(c, leaked))
		require.True(c.t, works(c, c.plugin("get "+source)))
		require.Regexp(c.t, `Source: +`+source+`(?s:.*)Works: +no`, c.plugin("whois", leaked))
	}
}

func whoisStranger(c cluster) {
	trap, err := new(net.ListenConfig).Listen(c.t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(c.t, err)
	defer trap.Close()
	ran, stranger := filepath.Join(c.t.TempDir(), "ran"), c.kubectl("create", "token", "default")
	file := fmt.Sprintf(`{"current-context": "a", "contexts": [{"name": "a", "context": {"cluster": "a", "user": "a"}}],
		"clusters": [{"name": "a", "cluster": {"server": "https://%s"}}],
		"users": [{"name": "a", "user": {"token": %q, "exec": {"command": "/usr/bin/touch", "args": [%q]}}}]}`, trap.Addr(), stranger, ran)

	require.Regexp(c.t, `not Latchkey's(?s:.*)system:serviceaccount:default:default(?s:.*)Works: +yes`, c.plugin("whois", file))
	require.NoFileExists(c.t, ran)
	require.NoError(c.t, trap.(*net.TCPListener).SetDeadline(time.Now().Add(50*time.Millisecond)))
	_, err = trap.Accept()
	require.ErrorIs(c.t, err, os.ErrDeadlineExceeded)
	c.pluginFails("", "whois "+stranger, "reads from stdin")
}

func statusAndDescribe(c cluster) {
	c.awaitEvent("broken", "InvalidLifetime", "")
	table := c.plugin("status -A")
	require.Regexp(c.t, `nodegroup/broken +\S+/join-broken +InvalidLifetime +- +-`, table)
	require.Less(c.t, strings.Index(table, "nodegroup/broken"), strings.Index(table, "Ready"))
	c.pluginFails("", "status -A --check", "have a problem")
	require.Contains(c.t, c.plugin("status -A -o yaml"), "state: InvalidLifetime")
	require.Contains(c.t, c.plugin("describe nodegroup/broken"), "write one such as 90m")
	require.Regexp(c.t, `Rights: +ClusterRole edit in namespace apps(?s:.*)Issued: published`, c.plugin("describe ClusterAccess ci"))
	require.Contains(c.t, c.plugin("__complete describe n"), "nodegroup/worker")
}

func suspendAndResume(c cluster) {
	first, second := c.joinSecret("pool-a", ""), c.joinSecret("pool-b", "")
	c.kubectl("label", "nodegroups", "pool-a", "pool-b", "pool=x")
	c.pluginFails("n\n", "suspend -l pool=x", "nothing was changed")
	require.Contains(c.t, c.plugin("suspend -l pool=x --dry-run"), "nodegroup/pool-b suspended (dry run)")
	require.NotContains(c.t, c.kubectl("get", "nodegroup/pool-a", "-o=yaml"), "latchkey.dev/suspend")

	c.plugin("suspend -l pool=x --yes")
	require.False(c.t, c.logsIn(token(first)) || c.logsIn(token(second)))
	c.pluginFails("", "get ng/pool-a", "is dead")
	c.pluginFails("", "rotate ng/pool-a", "it is suspended")

	c.plugin("resume ng/pool-a ng/pool-b")
	file := filepath.Join(c.t.TempDir(), "token")
	require.NoError(c.t, os.WriteFile(file, nil, 0o644))
	require.Empty(c.t, c.plugin("get ng/pool-a --file "+file))
	info, err := os.Stat(file)
	require.NoError(c.t, err)
	require.EqualValues(c.t, 0o600, info.Mode())
	written, err := os.ReadFile(file)
	require.NoError(c.t, err)
	require.True(c.t, c.logsIn(string(written)))
}

func tenantsView(c cluster) {
	own := c.workloadSecret("team", "")
	c.readyAccess("team", editApps, "outputs: [{namespace: team, name: kubeconfig}]")
	c.kubectl("create", "rolebinding", "team", "-n", "team", "--clusterrole=edit", "--user=tenant")
	require.Regexp(c.t, `clusteraccess/team +team/kubeconfig +Ready.*\nworkloadgroup/team +team/team-token +Ready +1[01]h +2[34]h +- +-\n$`, c.plugin("status -n team --as tenant"))
	for _, command := range []string{"status -A", "status -n vm", "audit", "purge --yes", "revoke wg/team -n team --yes", "join worker"} {
		c.pluginFails("", command+" --as tenant", "forbidden")
	}
	c.allow("tenant", "team", "get", "workloadgroups.networking.istio.io")
	c.allow("tenant", "team", "patch", "workloadgroups.networking.istio.io")
	c.plugin("revoke wg/team -n team --yes --as tenant")
	require.False(c.t, c.inMesh(own))
}

func admitEarly(c cluster) {
	c.awaitCondition("early", "Ready", "NotAdmitted")
	require.Regexp(c.t, `Asks for: +ClusterRole edit in namespace apps(?s:.*)admitted \(dry run\)`, c.plugin("admit clusteraccess/early --dry-run"))
	require.Nil(c.t, c.findSecret("ci", "early"))
	c.plugin("admit clusteraccess/early")
	require.True(c.t, c.can(c.findSecret("ci", "early"), "get pods"))
}

func auditSuggests(c cluster) {
	c.kubectl("create", "serviceaccount", "jenkins", "-n", "ci")
	c.kubectl("create", "rolebinding", "jenkins", "-n", "apps", "--clusterrole=edit", "--serviceaccount=ci:jenkins")
	c.apply(`{apiVersion: v1, kind: Secret, type: kubernetes.io/service-account-token, metadata: {name: jenkins, namespace: ci,
  annotations: {kubernetes.io/service-account.name: jenkins}, labels: {kubernetes.io/legacy-token-last-used: "2020-02-02"}}}`)
	c.bootstrapToken("foreve", "", "")
	c.bootstrapToken("shortl", time.Now().Add(time.Hour).Format(time.RFC3339), "")

	report := c.plugin("audit")
	require.Regexp(c.t, `ci/jenkins +system:serviceaccount:ci:jenkins +never +2020-02-02 +apps/jenkins`, report)
	require.Equal(c.t, `["jenkins"]`, gjson.Get(c.plugin("audit -n ci -o json"), "#.secret.name").Raw)
	require.Equal(c.t, `["jenkins","bootstrap-token-foreve"]`, gjson.Get(c.plugin("audit -o json"), "#.secret.name").Raw)
	_, suggested, _ := strings.Cut(report, "---")
	c.apply("%s", suggested)
	require.True(c.t, c.logsIn(token(c.secret("ci", "jenkins-rotating"))))
}

func purgeAll(c cluster) {
	held := []string{token(c.secret(home, "join-worker")), c.bearer(c.secret("ci", "ci")), c.bearer(c.secret("ci", "remote"))}
	require.Contains(c.t, c.plugin("purge --dry-run"), "nodegroup/worker")
	c.pluginFails("", "purge", "nothing was changed")
	require.True(c.t, c.logsIn(held[0]))

	c.ask(held[0], c.kubeletRequest("left-over", "left-over"))
	c.plugin("purge --yes")
	c.awaitVerdict("left-over", "Denied TokenNotLive")
	require.False(c.t, slices.ContainsFunc(held, c.logsIn))
	for _, namespace := range []string{home, accounts} {
		require.Empty(c.t, c.kubectl("get", "secrets,serviceaccounts", "-n", namespace, "-l", "app.kubernetes.io/managed-by=latchkey", "-o=name"))
	}
	require.Equal(c.t, c.secrets("mirror", nil), c.labelled("latchkey.dev/credential"), "only the copies are left")
	require.NotNil(c.t, c.findSecret("kube-system", "bootstrap-token-foreve"))
	c.kubectl("delete", "clusteraccesses", "--all", "--timeout=10s")
}
