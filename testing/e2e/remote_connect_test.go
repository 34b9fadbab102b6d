package e2e

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/latchkey-dev/latchkey/internal/kube/naming"
	"github.com/latchkey-dev/latchkey/internal/plugin/tempadmin"
)

// laptop returns the flags for a user's kubeconfig, which has this cluster and the context edge. That logs in with a program, as on EKS.
func (p pair) laptop(server string, ca []byte, token string) (flags string) {
	p.t.Helper()
	config, err := clientcmd.LoadFromFile(p.Kubeconfig)
	require.NoError(p.t, err)
	answer := fmt.Sprintf(`{"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": {"token": %q}}`, token)
	config.Clusters["edge"] = &clientcmdapi.Cluster{Server: server, CertificateAuthorityData: ca}
	config.Contexts["edge"] = &clientcmdapi.Context{Cluster: "edge", AuthInfo: "edge"}
	config.AuthInfos["edge"] = &clientcmdapi.AuthInfo{Exec: &clientcmdapi.ExecConfig{
		APIVersion: "client.authentication.k8s.io/v1", Command: "/bin/echo", Args: []string{answer}, InteractiveMode: clientcmdapi.NeverExecInteractiveMode,
	}}
	file := filepath.Join(p.t.TempDir(), "kubeconfig")
	require.NoError(p.t, clientcmd.WriteToFile(*config, file))
	return " --target-context=edge --kubeconfig=" + file
}

func (p pair) adminsLaptop(user string) string {
	return p.laptop(p.edge.URL(), p.edge.CA(), strings.TrimPrefix(p.admin(user), "token: "))
}

// requireNoAdminLeft is about one access, since others may be connecting.
func (p pair) requireNoAdminLeft(name string) {
	p.t.Helper()
	require.Empty(p.t, p.secrets("", client.MatchingLabels{tempadmin.Label: name}))
	own := tempadmin.Label + "=" + naming.Digest(p.URL(), name)
	require.Empty(p.t, p.edge.kubectl("get", "clusterrolebindings", "-l", own, "-o=name"))
	require.NotContains(p.t, p.edge.kubectl("get", "namespaces", "-l", own), "Active")
}

func connecting(p pair) {
	laptop := p.adminsLaptop("first-user")
	require.Contains(p.t, p.plugin("connect eks --grant=apps/view --secret=ci/eks --namespace-label=team=a"+laptop), "connected")
	p.requireNoAdminLeft("eks")
	output := p.findSecret("ci", "eks")
	require.True(p.t, p.can(output, "get pods -n apps"))
	described := p.plugin("describe clusteraccess/eks")
	require.Regexp(p.t, `Target: +`+p.edge.URL(), described)
	require.Regexp(p.t, `survives an outage of 1[23]h\w*, with the 1d that the target granted`, described, "7d was asked for")

	p.plugin("connect clusteraccess/eks --grant=other/view --grant=apps/view" + laptop)
	p.requireNoAdminLeft("eks")
	require.True(p.t, p.can(output, "get pods -n other"))

	output, renewer := p.secret("ci", "eks"), p.renewer("eks")
	namespace := strings.Split(p.accessStatus("eks").Account, ":")[2]
	p.edge.kubectl("delete", "namespace", namespace)
	p.awaitCondition("eks", "SelfRenewing", "Unauthorized")
	p.awaitCondition("eks", "TargetReady", "Unauthorized")
	p.awaitCondition("eks", "Ready", "Unauthorized")
	p.plugin("connect eks" + laptop)
	p.requireNoAdminLeft("eks")
	require.True(p.t, p.edge.logsIn(p.bearer(p.next(renewer))))
	require.True(p.t, p.can(p.next(output), "get pods -n other"))
	p.deleteAndAwaitClean("eks")
}

func failingToConnect(p pair) {
	laptop := p.adminsLaptop("second-user")
	url, ca := p.edge.rancher(http.StatusUnauthorized)
	viaRancher := p.laptop(url, ca, rancherToken)
	powerless := p.laptop(p.edge.URL(), p.edge.CA(), p.edge.kubectl("create", "token", "default"))
	const asked = "connect failing --secret=ci/failing --grant="
	for _, tc := range []struct{ command, saying string }{
		{"connect failing" + laptop, "give --grant and --secret"},
		{asked + "/view" + laptop, `the grant "/view" is not`},
		{asked + "view" + laptop + " --target-context=none", `has no context "none"`},
		{asked + "view" + powerless, "as an admin"},
		{asked + "view" + viaRancher, "--target-server"},
		{asked + "veiw" + laptop, "RoleNotFound: ClusterRole veiw not found"},
	} {
		p.pluginFails("", tc.command, tc.saying)
		p.requireNoAdminLeft("failing")
	}
	p.deleteAndAwaitClean("failing")

	p.storeFile("connect-failing", "someone else's")
	p.pluginFails("", asked+"view -n fleet"+laptop, "there is already a Secret fleet/connect-failing")
	require.NotNil(p.t, p.findSecret("fleet", "connect-failing"))
	p.requireNoAdminLeft("failing")

	p.plugin(asked + "view --target-server=" + p.edge.URL() + viaRancher)
	require.True(p.t, p.can(p.findSecret("ci", "failing"), "get pods -A"))
	p.deleteAndAwaitClean("failing")
}

func interruptedConnect(p pair) {
	command := "connect stopped --secret=ci/stopped --grant=view" + p.adminsLaptop("third-user")
	resume := p.pause()
	var tokens []string
	for _, signal := range []os.Signal{os.Kill, os.Interrupt} {
		cmd := exec.CommandContext(p.t.Context(), program("kubectl-latchkey"), strings.Fields(command)...)
		cmd.Env = []string{"HOME=" + p.Dir}
		require.NoError(p.t, cmd.Start())
		p.eventually("a temporary admin", func() bool {
			given := p.findSecret(home, "connect-stopped")
			if given == nil || slices.Contains(tokens, p.bearer(given)) {
				return false
			}
			tokens = append(tokens, p.bearer(given))
			return true
		})
		require.NoError(p.t, cmd.Process.Signal(signal))
		require.Error(p.t, cmd.Wait())
	}
	// The second run has also removed what the first could not.
	p.requireNoAdminLeft("stopped")
	p.edge.awaitRefused(tokens...)
	resume()
	p.kubectl("delete", "clusteraccess/stopped", "--ignore-not-found", "--timeout="+patience.String())
}
