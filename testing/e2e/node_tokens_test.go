package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/release"
	"helm.sh/helm/v3/pkg/storage"
	"helm.sh/helm/v3/pkg/storage/driver"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/latchkey-dev/latchkey/internal/engine/rotation"
	"github.com/latchkey-dev/latchkey/testing/controlplane"
)

func TestNodeTokens(t *testing.T) {
	t.Parallel()
	c := newCluster(t, controlplane.Options{})
	require.NoError(t, c.AddClusterInfo(t.Context()))
	require.NoError(t, c.AddKubeadmConfig(t.Context()))
	c.installCRD("deckhouse-nodegroups.yaml")

	// All of this is there before Latchkey first starts.
	c.nodeGroup("banana", `latchkey.dev/ttl: banana`)
	c.nodeGroup("early", "")
	c.bootstrapToken("broken", "soon", `app.kubernetes.io/managed-by: latchkey, latchkey.dev/node-group: early`)
	foreign := []*corev1.Secret{
		c.bootstrapToken("kubead", "2001-01-01T00:00:00Z", ""),
		c.bootstrapToken("deckho", "soon", `node-manager.deckhouse.io/node-group: early`),
	}
	if !inDeckhouse {
		foreign = append(foreign, c.foreignHelmRelease())
	}
	c.start("nodeTokens: {readers: {read: [{kind: User, name: 'pat: #1'}]}}")

	c.together(map[string]func(cluster){
		"bad objects get Events and harm no others":        badNodeObjects,
		"a kubelet joins but cannot take over a node":      kubeletJoins,
		"the script joins":                                 scriptJoins("bootstrapToken:"),
		"the script refuses a taken name and a dead token": scriptRefuses,
		"twenty rotations leave ten tokens":                twentyRotations,
		"the tick alone rotates and no reader notices":     tickRotates,
		"rotate spares earlier tokens and revoke does not": rotateThenRevoke,
		"suspend kills tokens until it is lifted":          suspendNodes,
		"deleting or opting out kills tokens":              removeNodeGroups,
		"deleting the join Secret revokes":                 deleteJoinSecret,
		"a token Secret is not revived or extended":        tamperWithTokens,
		"a reader gets one group's Secret":                 readersRead,
	})
	c.step("new groups wait for no tick and no Helm run", servedOnEvents)
	c.step("a restart writes nothing", restartWritesNothing("node-tokens"))
	c.step("a group replaced while Latchkey is down loses its tokens", replacedWhileDown)
	c.step("what others made is untouched", func(c cluster) {
		for _, before := range foreign {
			require.Equal(c.t, before, c.findSecret(before.Namespace, before.Name))
		}
	})
	c.step("nothing leaks", nothingLeaks)
	c.step("the NodeGroup kind goes, and comes again", nodeGroupKindGoes)
}

// nodeGroup gives a group its script first in Deckhouse, which spares each test the rotation that a late one causes.
func (c cluster) nodeGroup(name, annotations string) {
	c.t.Helper()
	if inDeckhouse {
		c.joinScript(name, "theirs.0123456789abcdef")
	}
	c.bareNodeGroup(name, annotations)
}

func (c cluster) bareNodeGroup(name, annotations string) {
	c.t.Helper()
	c.apply(`
apiVersion: deckhouse.io/v1
kind: NodeGroup
metadata: {name: %s, annotations: {%s}}
spec:
  nodeType: Static
  nodeTemplate:
    labels: {tier: web, node-role.kubernetes.io/web: ""}
    taints: [{key: dedicated, value: web, effect: NoSchedule}]
`, name, annotations)
}

// joinSecret creates a group and waits for its Secret.
func (c cluster) joinSecret(group, annotations string) *corev1.Secret {
	c.t.Helper()
	c.nodeGroup(group, annotations)
	return c.secret(home, "join-"+group)
}

func (c cluster) bootstrapToken(id, expiration, labels string) *corev1.Secret {
	c.t.Helper()
	c.apply(`
apiVersion: v1
kind: Secret
type: bootstrap.kubernetes.io/token
metadata: {name: bootstrap-token-%s, namespace: kube-system, labels: {%s}}
stringData: {token-id: %[1]s, token-secret: 0123456789%[1]s, expiration: %[3]q, usage-bootstrap-authentication: "true"}
`, id, labels, expiration)
	return c.findSecret("kube-system", "bootstrap-token-"+id)
}

func (c cluster) tokenSecret(join *corev1.Secret) *corev1.Secret {
	c.t.Helper()
	return c.findSecret("kube-system", "bootstrap-token-"+token(join)[:6])
}

func (c cluster) foreignHelmRelease() *corev1.Secret {
	c.t.Helper()
	c.kubectl("create", "namespace", "latchkey")
	clients, err := kubernetes.NewForConfig(c.Config)
	require.NoError(c.t, err)
	require.NoError(c.t, storage.Init(driver.NewSecrets(clients.CoreV1().Secrets(home))).Create(&release.Release{
		Name: "other", Namespace: "latchkey", Version: 1, Info: &release.Info{Status: release.StatusDeployed},
		Chart: &chart.Chart{Metadata: &chart.Metadata{Name: "other"}},
	}))
	return c.secret(home, "sh.helm.release.v1.other.v1")
}

func badNodeObjects(c cluster) {
	c.awaitEvent("banana", "InvalidLifetime", `annotation latchkey.dev/ttl: "banana" is not a positive duration`)
	c.awaitEvent("bootstrap-token-broken", "TokenMalformed", "not an RFC 3339 time")
	require.True(c.t, c.logsIn(token(c.secret(home, "join-early"))))
	require.Nil(c.t, c.findSecret(home, "join-banana"))

	c.annotate("nodegroup/banana", "latchkey.dev/ttl=1d12h")
	require.True(c.t, c.logsIn(token(c.secret(home, "join-banana"))))
	// Under Deckhouse, one more says that the module's namespace is not there yet.
	require.LessOrEqual(c.t, len(c.events("banana", "InvalidLifetime")), 2)
}

func tickRotates(c cluster) {
	first := c.joinSecret("short", `latchkey.dev/ttl: 40s, latchkey.dev/renew-before: 25s`)
	current, rotations := first, 0
	c.eventually("three rotations", func() bool {
		read := c.findSecret(home, "join-short")
		require.True(c.t, c.logsIn(token(read)), "the published token works when it is read")
		if token(read) != token(current) {
			require.Equal(c.t, "Due", why(read))
			require.Equal(c.t, first.UID, read.UID)
			require.NotNil(c.t, c.tokenSecret(current), "the token before lives on")
			current, rotations = read, rotations+1
		}
		return rotations == 3
	})
	c.eventually("the expired token's deletion", func() bool { return c.tokenSecret(first) == nil })
	c.awaitRefused(token(first))
	c.kubectl("delete", "nodegroup/short")
	c.gone(first)
}

func rotateThenRevoke(c cluster) {
	first, neighbour := c.joinSecret("leaky", ""), c.joinSecret("neighbour", "")
	c.annotate("nodegroup/leaky", "latchkey.dev/rotate=1")
	second := c.next(first)
	require.NotNil(c.t, c.tokenSecret(first))
	require.True(c.t, c.logsIn(token(first)))

	c.annotate("nodegroup/leaky", "latchkey.dev/revoke=1")
	third := c.next(second)
	c.awaitRefused(token(first), token(second))
	require.Equal(c.t, "RevokeRequested", why(third))
	require.Equal(c.t, first.UID, third.UID)
	require.True(c.t, c.logsIn(token(third)))
	require.True(c.t, c.logsIn(token(neighbour)))
}

func twentyRotations(c cluster) {
	current := c.joinSecret("restless", "")
	held := []string{token(current)}
	for i := range 20 {
		c.annotate("nodegroup/restless", fmt.Sprint("latchkey.dev/rotate=", i))
		current = c.next(current)
		held = append(held, token(current))
		require.LessOrEqual(c.t, len(c.secrets("kube-system", client.MatchingLabels{"latchkey.dev/node-group": "restless"})), 10)
	}
	c.awaitRefused(held[:11]...)
	for _, newer := range held[11:] {
		require.True(c.t, c.logsIn(newer))
	}
}

func suspendNodes(c cluster) {
	first := c.joinSecret("paused", "")
	c.annotate("nodegroup/paused", "latchkey.dev/suspend=true")
	c.awaitRefused(token(first))
	require.Equal(c.t, first, c.findSecret(home, first.Name))

	c.annotate("nodegroup/paused", "latchkey.dev/suspend-")
	require.True(c.t, c.logsIn(token(c.next(first))))
	require.False(c.t, c.logsIn(token(first)))
}

func removeNodeGroups(c cluster) {
	deleted, optedOut := c.joinSecret("deleted", ""), c.joinSecret("opted-out", "")
	c.kubectl("delete", "nodegroup/deleted")
	c.annotate("nodegroup/opted-out", "latchkey.dev/node-token=false")
	c.awaitRefused(token(deleted), token(optedOut))
	c.gone(deleted)
	c.gone(optedOut)
	c.eventually("the series to go", func() bool { return c.metric("latchkey_credential_ready", `source_name="deleted"`) == -1 })
}

func deleteJoinSecret(c cluster) {
	first := c.joinSecret("unpublished", "")
	c.awaitEvent("unpublished", "Issued", "")
	require.NoError(c.t, c.Delete(c.t.Context(), first))
	second := c.next(first)
	c.awaitRefused(token(first))
	require.True(c.t, c.logsIn(token(second)))
}

func tamperWithTokens(c cluster) {
	first := c.joinSecret("tampered", "")
	endless := c.tokenSecret(first)
	backup := endless.DeepCopy()
	delete(endless.Data, "expiration")
	require.NoError(c.t, c.Update(c.t.Context(), endless))
	second := c.next(first)
	c.awaitEvent(endless.Name, "TokenMalformed", "")

	c.annotate("nodegroup/tampered", "latchkey.dev/revoke=1")
	c.next(second)
	backup.ResourceVersion, backup.UID = "", ""
	require.NoError(c.t, c.Create(c.t.Context(), backup))
	c.gone(backup)
	c.awaitRefused(token(first))
}

func readersRead(c cluster) {
	c.joinSecret("read", "")
	canRead := func(name string) bool {
		_, err := c.Kubectl(c.t.Context(), "", "get", "secret", name, "--namespace="+home, "--as=pat: #1")
		return err == nil
	}
	c.eventually("the reader's rights", func() bool { return canRead("join-read") })
	c.secret(home, "join-early")
	require.False(c.t, canRead("join-early"))
}

// servedOnEvents makes each group after the last was served. If a tick served
// them, no two could be issued within one, however slow the machine.
func servedOnEvents(c cluster) {
	releases := c.secrets(host.OperatorNamespace, client.MatchingLabels{"owner": "helm"})
	var previous time.Time
	closest := time.Hour
	for _, name := range strings.Fields("one two three four five six") {
		issuedAt, err := time.Parse(time.RFC3339, c.joinSecret(name, "").Annotations["latchkey.dev/issued-at"])
		require.NoError(c.t, err)
		closest, previous = min(closest, issuedAt.Sub(previous)), issuedAt
	}
	require.Less(c.t, closest, rotation.Tick-time.Second)
	require.Equal(c.t, releases, c.secrets(host.OperatorNamespace, client.MatchingLabels{"owner": "helm"}))
}

func replacedWhileDown(c cluster) {
	replaced, deleted := c.secret(home, "join-one"), c.secret(home, "join-two")
	c.stop()
	c.kubectl("delete", "nodegroup", "one", "two")
	c.nodeGroup("one", "")
	c.start("")
	require.True(c.t, c.logsIn(token(c.next(replaced))))
	c.awaitRefused(token(replaced), token(deleted))
	c.gone(deleted)
}

func nodeGroupKindGoes(c cluster) {
	join := c.secret(home, "join-early")
	c.kubectl("delete", "crd/nodegroups.deckhouse.io", sudo())
	c.awaitRefused(token(join))
	c.awaitHelm()
	c.installCRD("deckhouse-nodegroups.yaml")
	require.True(c.t, c.logsIn(token(c.joinSecret("again", ""))))
}
