package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/kube/kubeconfig"
	"github.com/latchkey-dev/latchkey/testing/controlplane"
	"github.com/latchkey-dev/latchkey/testing/tools"
)

const editApps = "grants: [{clusterRole: edit, namespace: apps}]"

func TestClusterAccess(t *testing.T) {
	t.Parallel()
	c := newCluster(t, controlplane.Options{})
	require.NoError(t, c.AddClusterInfo(t.Context()))
	c.namespaces("apps", "ci", "other", "argocd", "flux-system")
	require.NoError(t, c.InstallCRDs(t.Context(), filepath.Join(tools.Root(), "crds")))
	c.access("early", "grants: [{clusterRole: cluster-admin}]")
	c.start("verifyInterval: 15s")

	c.together(map[string]func(cluster){
		"kubectl can do what was granted and nothing else": exactlyTheGrants,
		"a client sees no failure in five rotations":       fiveRotations,
		"Argo CD's example works as it reads":              argoCDExample,
		"a query tells two Argo CD outputs apart":          argoCDDuplicates,
		"Flux's examples work as they read":                fluxExamples,
		"an output changes to Cluster API's type and back": changingType,
		"revoking replaces the account":                    revokeAccess,
		"each output is revoked alone":                     separateOutputs,
		"bindings are repaired and withdrawn":              repairedBindings,
		"suspending and expiresAt leave dead outputs":      stoppedAccess,
		"nobody gains rights":                              noEscalation,
		"an object from before the policy needs admitting": admitting,
		"the schema refuses mistakes":                      accessSchema,
	})
	c.step("a restart writes nothing", restartWritesNothing("cluster-access"))
	c.step("a deletion while Latchkey is down is finished", deletedWhileDown)
	c.step("a certificate that does not match is reported", func(c cluster) {
		c.awaitCondition("ci", "ServerTrusted", "ServerTrusted")
		c.configure("{verifyInterval: 15s, cluster: {systemTrust: true}}")
		c.awaitCondition("ci", "ServerTrusted", "UntrustedCertificate")
	})
	c.step("disabling leaves dead outputs", func(c cluster) {
		published := c.secret("ci", "deploy-kubeconfig")
		c.configure("clusterAccess: {enabled: false}")
		c.awaitCondition("ci", "Ready", "Disabled")
		c.awaitRefused(c.bearer(published))
		require.Equal(c.t, published.UID, c.secret("ci", published.Name).UID)
	})
	c.step("nothing leaks", nothingLeaks)
}

func (c cluster) namespaces(names ...string) {
	c.t.Helper()
	for _, name := range names {
		c.kubectl("create", "namespace", name)
	}
}

// accessYAML has one output, ci/<name>, unless the fields give others.
func accessYAML(name string, fields ...string) string {
	spec := strings.Join(fields, ", ")
	if !strings.Contains(spec, "outputs:") {
		spec += fmt.Sprintf(", outputs: [{namespace: ci, name: %s}]", name)
	}
	return fmt.Sprintf("---\n{apiVersion: latchkey.dev/v1alpha1, kind: ClusterAccess, metadata: {name: %s}, spec: {%s}}", name, spec)
}

func (c cluster) access(name string, fields ...string) {
	c.t.Helper()
	require.NoError(c.t, c.Apply(c.t.Context(), accessYAML(name, fields...)))
}

func (c cluster) awaitReady(object ...string) {
	c.t.Helper()
	c.kubectl(append([]string{"wait", "--for=condition=Ready", "--timeout=" + patience.String()}, object...)...)
}

// readyAccess applies a ClusterAccess, and returns ci/<name> once it is Ready.
func (c cluster) readyAccess(name string, fields ...string) *corev1.Secret {
	c.t.Helper()
	c.access(name, fields...)
	c.awaitReady("clusteraccess/" + name)
	return c.findSecret("ci", name)
}

func (c cluster) accessStatus(name string) v1alpha1.ClusterAccessStatus {
	c.t.Helper()
	var object v1alpha1.ClusterAccess
	require.NoError(c.t, c.Get(c.t.Context(), client.ObjectKey{Name: name}, &object))
	return object.Status
}

// awaitCondition returns the condition's message.
func (c cluster) awaitCondition(name, condition, reason string) (message string) {
	c.t.Helper()
	c.eventually(fmt.Sprintf("%s of %s to be %s", condition, name, reason), func() bool {
		found := meta.FindStatusCondition(c.accessStatus(name).Conditions, condition)
		if found != nil {
			message = found.Message
		}
		return found != nil && found.Reason == reason
	})
	return message
}

func (c cluster) bearer(output *corev1.Secret) string {
	c.t.Helper()
	found, err := kubeconfig.Token(append(output.Data["kubeconfig"], output.Data["value"]...))
	require.NoError(c.t, err)
	return found.Reveal()
}

// can runs real kubectl with an output, and reports whether it was allowed.
func (c cluster) can(output *corev1.Secret, command string) bool {
	c.t.Helper()
	file := filepath.Join(c.t.TempDir(), "kubeconfig")
	require.NoError(c.t, os.WriteFile(file, output.Data["kubeconfig"], 0o600))
	_, err := c.Kubectl(c.t.Context(), "", append(strings.Fields(command), "--kubeconfig", file)...)
	if err != nil {
		require.ErrorContains(c.t, err, "forbidden")
	}
	return err == nil
}

func (c cluster) listsPods(config *rest.Config) {
	c.t.Helper()
	clients, err := kubernetes.NewForConfig(config)
	require.NoError(c.t, err)
	require.NoError(c.t, clients.CoreV1().RESTClient().Get().Namespace("apps").Resource("pods").Do(c.t.Context()).Error())
}

func (c cluster) configOf(content []byte) *rest.Config {
	c.t.Helper()
	config, err := clientcmd.RESTConfigFromKubeConfig(content)
	require.NoError(c.t, err)
	return config
}

// madeFor names the accounts, RBAC and Secrets that are marked as a source's.
func (c cluster) madeFor(source string) []string {
	c.t.Helper()
	return strings.Fields(c.kubectl("get", "serviceaccounts,roles,rolebindings,clusterroles,clusterrolebindings,secrets,namespaces", "--all-namespaces",
		`-o=jsonpath={range .items[?(@.metadata.annotations.latchkey\.dev/source=="`+source+`")]}{.kind}/{.metadata.name} {end}`))
}

func exactlyTheGrants(c cluster) {
	c.kubectl("apply", "-f", example("clusteraccess-ci.yaml"))
	c.awaitReady("clusteraccess/ci")
	output := c.findSecret("ci", "deploy-kubeconfig")
	require.True(c.t, c.can(output, "create configmap made-by-ci"))
	for _, command := range []string{"get pods -n other", "get nodes", "get secrets -n " + home, "create role x --verb=get --resource=pods"} {
		require.False(c.t, c.can(output, command), command)
	}

	c.readyAccess("both", editApps, "outputs: [{namespace: ci, name: outside}, {namespace: ci, name: inside, server: InCluster}]")
	require.Equal(c.t, c.URL(), c.configOf(c.findSecret("ci", "outside").Data["kubeconfig"]).Host)
	inside := c.configOf(c.findSecret("ci", "inside").Data["kubeconfig"])
	require.Equal(c.t, "https://kubernetes.default.svc", inside.Host)
	// There is no cluster DNS here, but the name is checked against the certificate.
	inside.Host, inside.ServerName = c.URL(), "kubernetes.default.svc"
	c.listsPods(inside)
}

func fiveRotations(c cluster) {
	current := c.readyAccess("rotating", editApps)
	for rotation := range 5 {
		c.annotate("clusteraccess/rotating", fmt.Sprint("latchkey.dev/rotate=", rotation))
		previous := current
		c.eventually("the rotation", func() bool {
			current = c.findSecret("ci", "rotating")
			c.listsPods(c.configOf(current.Data["kubeconfig"]))
			c.listsPods(c.configOf(previous.Data["kubeconfig"]))
			return c.bearer(current) != c.bearer(previous)
		})
		require.Equal(c.t, previous.UID, current.UID)
	}
}

func revokeAccess(c cluster) {
	first := c.readyAccess("revoked", editApps)
	user := c.accessStatus("revoked").Account
	unbound := c.kubectl("create", "token", "-n", accounts, user[strings.LastIndex(user, ":")+1:])
	require.True(c.t, c.logsIn(unbound))

	c.annotate("clusteraccess/revoked", "latchkey.dev/revoke=1")
	second := c.next(first)
	c.awaitRefused(c.bearer(first), unbound)
	require.True(c.t, c.can(second, "get pods"))

	c.kubectl("delete", "clusteraccess/revoked", "--wait=false")
	c.kubectl("wait", "--for=delete", "clusteraccess/revoked")
	c.awaitRefused(c.bearer(second))
	require.Empty(c.t, c.madeFor("ClusterAccess/revoked"))
}

func separateOutputs(c cluster) {
	c.access("several", editApps, "outputs: [{namespace: absent, name: a}, {namespace: ci, name: a}, {namespace: ci, name: b}, {namespace: ci, name: c}]")
	// A first attempt that times out is made again, and may replace a Secret that it had written.
	c.eventually("three outputs, and the cause for the fourth", func() bool {
		unserved := slices.DeleteFunc(c.accessStatus("several").Outputs, func(o v1alpha1.OutputStatus) bool { return o.Ready && o.Reason == "" })
		return len(unserved) == 1 && strings.Contains(unserved[0].Message, `namespaces "absent" not found`)
	})
	require.Contains(c.t, c.awaitCondition("several", "Ready", "IssueFailed"), `namespaces "absent" not found`)
	deleted, removed, kept := c.secret("ci", "a"), c.secret("ci", "b"), c.secret("ci", "c")

	require.NoError(c.t, c.Delete(c.t.Context(), deleted))
	c.readyAccess("several", editApps, "outputs: [{namespace: ci, name: a}, {namespace: ci, name: c}]")
	c.gone(removed)
	c.awaitRefused(c.bearer(deleted), c.bearer(removed))
	require.Equal(c.t, kept, c.findSecret("ci", "c"))
	require.True(c.t, c.can(kept, "get pods"))

	c.access("second", editApps, "outputs: [{namespace: ci, name: c}]")
	require.Contains(c.t, c.awaitCondition("second", "Ready", "SecretConflict"), "belongs to ClusterAccess/several")
}

func repairedBindings(c cluster) {
	output := c.readyAccess("repaired", "grants: [{clusterRole: view, namespace: other}, {clusterRole: 'system:node-proxier'}]")
	binding := c.kubectl("get", "rolebindings", "-n", "other", "-o=name")
	for _, damage := range [][]string{{"delete"}, {"patch", "--type=merge", "-p", `{"subjects": [], "metadata": {"labels": null, "annotations": null}}`}} {
		c.kubectl(append(damage, "-n", "other", binding)...)
		c.eventually("the repair", func() bool { return c.can(output, "get pods -n other") })
	}
	require.True(c.t, c.can(output, "get nodes"))
	c.readyAccess("repaired", "grants: [{clusterRole: view, namespace: other}]")
	require.False(c.t, c.can(output, "get nodes"))
}

func stoppedAccess(c cluster) {
	suspended := c.readyAccess("suspended", editApps)
	c.annotate("clusteraccess/suspended", "latchkey.dev/suspend=true")
	ending := c.readyAccess("ending", editApps, "expiresAt: '"+time.Now().Add(20*time.Second).Format(time.RFC3339)+"'")
	require.True(c.t, c.logsIn(c.bearer(ending)))

	c.awaitCondition("suspended", "Ready", "Suspended")
	c.awaitCondition("ending", "Ready", "Ended")
	c.awaitRefused(c.bearer(suspended), c.bearer(ending))
	require.Equal(c.t, suspended, c.findSecret("ci", "suspended"))
	require.Equal(c.t, ending, c.findSecret("ci", "ending"))

	c.annotate("clusteraccess/suspended", "latchkey.dev/suspend-")
	require.True(c.t, c.can(c.next(suspended), "get pods"))
}

func deletedWhileDown(c cluster) {
	output := c.secret("ci", "rotating")
	made := 5
	if inDeckhouse {
		// The anchor is one more.
		made++
	}
	require.Len(c.t, c.madeFor("ClusterAccess/rotating"), made)
	c.stop()
	c.kubectl("delete", "clusteraccess/rotating")
	c.start("")
	c.awaitRefused(c.bearer(output))
	c.eventually("the clean-up", func() bool { return len(c.madeFor("ClusterAccess/rotating")) == 0 })
}
