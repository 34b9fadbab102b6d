package e2e

import (
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	authenticationv1 "k8s.io/api/authentication/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/latchkey-dev/latchkey/internal/capability/builtin"
	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/testing/controlplane"
	"github.com/latchkey-dev/latchkey/testing/deckhouse"
)

// This cluster has no node-manager at first, and a tenant who may do anything outside the system's namespaces.
func TestBesideDeckhousesOwnModulesAndTenants(t *testing.T) {
	onlyOn(t, inDeckhouse)
	webhook := httptest.NewServer(deckhouse.MultiTenancy("tenant"))
	t.Cleanup(webhook.Close)
	config := filepath.Join(t.TempDir(), "webhook")
	require.NoError(t, os.WriteFile(config, fmt.Appendf(nil, "{apiVersion: v1, kind: Config, current-context: a, "+
		"contexts: [{name: a, context: {cluster: a}}], clusters: [{name: a, cluster: {server: %q}}]}", webhook.URL), 0o600))
	c := newCluster(t, controlplane.Options{APIServerFlags: []string{
		"--authorization-mode=Webhook", "--authorization-webhook-version=v1", "--authorization-webhook-config-file=" + config,
	}})
	c.namespaces("apps", "ci", accounts)
	c.start("")

	c.step("the NodeGroup kind arrives, and the script after its group", nodeManagerArrives)
	c.step("a namespace that someone made first gets no account", func(c cluster) {
		c.access("ci", editApps)
		c.awaitCondition("ci", "Ready", "NamespaceConflict")
		require.NotRegexp(c.t, "ServiceAccount|Binding", c.madeFor("ClusterAccess/ci"))
		c.kubectl("delete", "namespace", accounts, "--wait=false")
		c.awaitReady("clusteraccess/ci")
	})
	c.together(map[string]func(cluster){
		"a token passes no guard that an ordinary account would not": heritageHolds,
		"a tenant can neither mint for an account nor run as one":    accountsAreGuarded,
		"Deckhouse's own roles see and act":                          deckhouseRoles,
	})
	c.step("the standalone host says to use the module", func(c cluster) {
		c.anyCRD("deckhouse.io", "v1alpha1", "ModuleConfig", "moduleconfigs", "Cluster")
		cmd := exec.CommandContext(c.t.Context(), program("latchkey"), "run", "--kubeconfig", c.Kubeconfig, "--listen=127.0.0.1:0")
		cmd.Env = []string{"HOME=" + c.t.TempDir(), "TMPDIR=" + c.t.TempDir()}
		said, err := cmd.CombinedOutput()
		require.Error(c.t, err)
		require.Contains(c.t, string(said), "install the module")
		require.Empty(c.t, c.kubectl("get", "namespace/latchkey", "--ignore-not-found"))
	})
	c.step("nothing leaks", nothingLeaks)
}

// joinScript writes what node-manager would for a group.
func (c cluster) joinScript(group, token string) {
	c.t.Helper()
	c.leaks.Add("node-manager's token", token[7:])
	c.leaks.Add("the package proxy's token", deckhouse.ProxyToken)
	api, err := kube.Connect(c.ConfigAs(controlplane.DeckhouseUser), builtin.List.Kinds()...)
	require.NoError(c.t, err)
	defer api.Close()
	want := deckhouse.JoinScript(group, token, strings.TrimPrefix(c.URL(), "https://"))
	stored := want.DeepCopy()
	_, err = controllerutil.CreateOrUpdate(c.t.Context(), api, stored, func() error { stored.Data = want.Data; return nil })
	require.NoError(c.t, err)
}

// nodeManagersScriptJoins runs join.sh in a folder, and gives a real kubelet the token that it leaves there.
func nodeManagersScriptJoins(c cluster) {
	join, dir := c.joinSecret("scripted", ""), c.t.TempDir()
	for key, content := range join.Data {
		require.NotContains(c.t, string(content), "0123456789abcdef", key)
	}
	sent := output(c.t, "bash", "-c", "PATH=/usr/bin:/bin\n"+strings.ReplaceAll(string(join.Data["join.sh"]), "/var/lib/bashible", dir))
	require.Equal(c.t, []string{token(join), "scripted", strings.TrimPrefix(c.URL(), "https://")}, strings.Fields(sent))

	self := &authenticationv1.SelfSubjectReview{}
	require.NoError(c.t, c.holder(token(join)).Create(c.t.Context(), self))
	require.Contains(c.t, self.Status.UserInfo.Groups, "system:bootstrappers:d8-node-manager")
	user, err := c.machine(join).Kubelet(c.t.Context(), "scripted")
	require.NoError(c.t, err)
	require.Equal(c.t, "system:node:scripted", user)
}

func nodeManagerArrives(c cluster) {
	c.installCRD("deckhouse-nodegroups.yaml")
	// This cluster has no other source for its address.
	require.Equal(c.t, c.URL(), string(c.joinSecret("master", "").Data["server"]))

	c.bareNodeGroup("worker", "")
	c.awaitEvent("worker", "NoJoinScript", "manual-bootstrap-for-worker")
	bare := c.secret(home, "join-worker")
	require.NotContains(c.t, bare.Data, "join.sh")
	c.pluginFails("", "join worker", "has no join script")
	require.Regexp(c.t, `nodegroup/worker +\S+ +NoJoinScript`, c.plugin("status -A"))

	c.joinScript("worker", "theirs.0123456789abcdef")
	join := c.next(bare)
	require.Contains(c.t, c.plugin("join worker"), token(join))

	c.joinScript("worker", "second.abcdef0123456789")
	c.awaitTicks("node-tokens", 2)
	require.Equal(c.t, join, c.findSecret(home, join.Name))
}

func heritageHolds(c cluster) {
	c.kubectl("create", "configmap", "theirs", "-n", "apps")
	c.kubectl("label", "configmap", "theirs", "-n", "apps", "heritage=deckhouse", sudo())
	output := c.secret("ci", "ci")
	require.True(c.t, c.can(output, "create configmap ours"))
	require.True(c.t, c.can(output, "delete configmap ours"))
	require.False(c.t, c.can(output, "delete configmap theirs"))
}

func accountsAreGuarded(c cluster) {
	user := c.accessStatus("ci").Account
	name := user[strings.LastIndex(user, ":")+1:]
	c.kubectl("create", "serviceaccount", name, "-n", "apps")
	inNamespace := func(namespace, manifest string, args ...string) error {
		_, err := c.Kubectl(c.t.Context(), "---\n"+manifest, append(args, "-n", namespace)...)
		return err
	}
	pod := "{serviceAccountName: " + name + ", containers: [{name: a, image: a}]}"
	for _, attempt := range []struct {
		command, manifest string
		adminMay          bool
	}{
		{command: "create token " + name, adminMay: true},
		{command: "label serviceaccount " + name + " a=b --dry-run=server", adminMay: true},
		{command: "create deployment a --image=a --dry-run=server", adminMay: true},
		{command: "create -f -", manifest: "{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: " + pod + "}"},
		{command: "create rolebinding a --clusterrole=edit --user=friend"},
		{command: "create -f -", manifest: "{apiVersion: v1, kind: Secret, type: kubernetes.io/service-account-token, " +
			"metadata: {name: a, annotations: {kubernetes.io/service-account.name: " + name + "}}}"},
		{command: "delete serviceaccount " + name + " --dry-run=server", adminMay: true},
	} {
		asAdmin := strings.Fields(attempt.command)
		asTenant := append(slices.Clone(asAdmin), "--as=tenant")
		require.NoError(c.t, inNamespace("apps", attempt.manifest, asTenant...))
		require.ErrorContains(c.t, inNamespace(accounts, attempt.manifest, asTenant...), "serviceaccount.latchkey.dev", attempt)
		require.Equal(c.t, attempt.adminMay, inNamespace(accounts, attempt.manifest, asAdmin...) == nil, attempt)
	}
	// Deckhouse's own guard lets this account by, and it has no right in the module's namespace.
	c.kubectl("create", "clusterrole", "namespaces", "--verb=get,patch", "--resource=namespaces")
	c.kubectl("create", "clusterrolebinding", "namespaces", "--clusterrole=namespaces", "--serviceaccount=d8-other:other")
	c.eventually("the namespace to be refused", func() bool {
		err := inNamespace("", "", "label", "namespace", accounts, "a=b", "--as=system:serviceaccount:d8-other:other")
		require.Error(c.t, err)
		return strings.Contains(err.Error(), "serviceaccount.latchkey.dev")
	})
}

// deckhouseRoles binds what Deckhouse's two models of roles would pick up.
func deckhouseRoles(c cluster) {
	var roles rbacv1.ClusterRoleList
	require.NoError(c.t, c.List(c.t.Context(), &roles))
	for _, role := range roles.Items {
		level := role.Annotations["user-authz.deckhouse.io/access-level"] + role.Labels["rbac.deckhouse.io/aggregate-to-security-as"]
		if level != "" {
			c.kubectl("create", "clusterrolebinding", role.Name, "--clusterrole="+role.Name, "--user="+level)
		}
	}
	current := c.readyAccess("on-call", editApps)
	for _, viewer := range []string{"--as=User", "--as=viewer"} {
		c.kubectl("get", ownResources(), "-A", viewer)
		_, err := c.Kubectl(c.t.Context(), "", "annotate", "clusteraccess/on-call", "latchkey.dev/revoke=1", viewer)
		require.ErrorContains(c.t, err, "forbidden")
	}
	for _, admin := range []string{"ClusterAdmin", "manager"} {
		for _, trigger := range []string{"rotate", "revoke"} {
			c.annotate("clusteraccess/on-call", "latchkey.dev/"+trigger+"="+admin, "--as="+admin)
			current = c.next(current)
		}
	}
	c.allow("ClusterAdmin", "ci", "get", "secrets")
	c.plugin("suspend clusteraccess/on-call --yes --as=ClusterAdmin")
	require.False(c.t, c.logsIn(c.bearer(current)))
}
