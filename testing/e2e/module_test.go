package e2e

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/latchkey-dev/latchkey/testing/controlplane"
)

// newFullCluster has all that the five capabilities need, and Latchkey not yet started.
func newFullCluster(t *testing.T, apiServerFlags ...string) cluster {
	t.Helper()
	c := newCluster(t, controlplane.Options{APIServerFlags: apiServerFlags})
	require.NoError(t, c.AddClusterInfo(t.Context()))
	for _, crd := range []string{"deckhouse-nodegroups.yaml", "istio-workloadgroups.yaml"} {
		c.installCRD(crd)
	}
	c.installFleet()
	c.namespaces("apps", "ci", "fleet-default")
	return c
}

func TestDisablingTheModuleRevokesAndLosesNoSource(t *testing.T) {
	t.Parallel()
	c := newFullCluster(t)
	c.start("verifyInterval: 9m")
	join, workload, output := c.joinSecret("worker", ""), c.workloadSecret("vm", ""), c.readyAccess("ci", editApps)
	agent, invitation := c.invite("edge", ""), c.secret("fleet-default", "edge")
	c.entrypoint("vendor", "regCode: %s", c.code())
	registration := c.registration("vendor", "online")

	allow := c.refuseDeletions("latchkey.dev/node-group", "worker")
	c.setEnabled(false)
	c.awaitRefused(c.bearer(output), agent.Token)
	c.awaitLog("left to remove")
	require.True(t, c.logsIn(token(join)))
	require.Regexp(t, "forbidden", c.tryAsking(token(join), c.kubeletRequest("late", "late")))
	allow()
	c.awaitRefused(token(join))
	c.awaitOutOfMesh(workload)
	c.kubectl("wait", "--for=delete", "clusterrole/d8:latchkey:editor")
	c.kubectl("get", "validatingadmissionpolicy,validatingadmissionpolicybinding", "clusteraccess.latchkey.dev", joinPolicy)
	require.Equal(t, "Active", c.kubectl("get", "namespace", home, "-o=jsonpath={.status.phase}"))

	c.setEnabled(true)
	c.next(invitation)
	require.True(t, c.logsIn(token(c.next(join))))
	require.True(t, c.inMesh(c.next(workload)))
	require.True(t, c.can(c.next(output), "get pods"))
	require.True(t, c.logsIn(c.agent("edge").Token))
	require.Equal(t, registration.UID, c.registration("vendor", "online").UID)

	c.workloadSecret("later", "")
	c.eventually("WorkloadGroups to be watched again, and not just listed on each tick", func() bool {
		return c.series("/metrics", "addon_operator_kube_snapshot_objects", `binding="workload-groups"`) == 2
	})
}

// setEnabled changes nothing else standalone. Deckhouse's own source of settings would
// notice that too, but addon-operator's ConfigMap needs another change with it.
func (c cluster) setEnabled(enabled bool) {
	c.t.Helper()
	data := fmt.Sprintf(`"latchkeyEnabled": "%t"`, enabled)
	if inDeckhouse {
		data += fmt.Sprintf(`, "latchkey": "maxPerNamespace: %d"`, time.Now().UnixMilli()%1e6+1000)
	}
	c.kubectl("patch", "-n", host.OperatorNamespace, "configmap/addon-operator", "-p", `{"data": {`+data+`}}`)
}

func TestDisablingWhileDownIsFinishedAndLeavesNoRequestPending(t *testing.T) {
	onlyOn(t, !inDeckhouse)
	c := newFullCluster(t)
	c.start("nodeTokens: {approval: Manual}")
	join, workload := c.joinSecret("worker", ""), c.workloadSecret("vm", "")
	c.ask(token(join), c.kubeletRequest("waiting", "waiting"))
	c.stop()
	c.setEnabled(false)

	c.start("")
	c.awaitVerdict("waiting", "Denied TokenNotLive")
	c.awaitRefused(token(join))
	c.awaitOutOfMesh(workload)

	// A module that v0.1.0 has disabled leaves its policies marked with the release's earlier name.
	c.stop()
	c.annotate("validatingadmissionpolicies,validatingadmissionpolicybindings", "-l", "module=latchkey", "meta.helm.sh/release-name=latchkey")
	c.setEnabled(true)
	c.start("")
	require.True(t, c.logsIn(token(c.next(join))))
}

func TestTheStandbyFinishesWhatAKilledLeaderBegan(t *testing.T) {
	onlyOn(t, !inDeckhouse)
	const each = 150
	c := newFullCluster(t)
	replica := func() *controlplane.Latchkey {
		started, err := controlplane.Standalone(program("latchkey"), "--leader-elect").Start(t.Context(), c.Plane, "")
		require.NoError(t, err)
		t.Cleanup(func() { _ = started.Stop(syscall.SIGKILL) })
		require.NoError(t, started.AwaitReady(t.Context()))
		return started
	}
	c.latchkey = replica()
	before := c.writes()
	standby := replica()
	c.awaitTicks("node-tokens", 1)
	require.Empty(t, c.writes()[len(before):], "the standby writes nothing")

	c.tenant("burst")
	var manifests strings.Builder
	for i := range each {
		fmt.Fprintf(&manifests, `---
{apiVersion: deckhouse.io/v1, kind: NodeGroup, metadata: {name: g%d}, spec: {nodeType: Static}}
---
{apiVersion: networking.istio.io/v1, kind: WorkloadGroup, metadata: {name: g%[1]d, namespace: burst, labels: {latchkey.dev/token: "true"}},
  spec: {template: {serviceAccount: vm}}}
`, i)
	}
	published := func() []corev1.Secret { return c.labelled("latchkey.dev/credential") }
	applied := make(chan error)
	go func() { applied <- c.Apply(t.Context(), manifests.String()) }()
	c.eventually("the burst to begin", func() bool { return len(published()) > 20 })
	_ = c.latchkey.Stop(syscall.SIGKILL)
	killed, done := time.Now(), len(published())
	require.Less(t, done, 2*each)
	require.NoError(t, <-applied)

	c.latchkey = standby
	c.eventually("the takeover", func() bool { return len(published()) > done+16 })
	t.Log("the standby was serving after", time.Since(killed))
	c.eventually("the rest", func() bool { return len(published()) == 2*each })
	c.awaitTicks("node-tokens", 1)
	for _, found := range published() {
		require.True(t, c.inMesh(&found) || c.logsIn(token(&found)), found.Name)
	}
	require.Len(t, c.labelled("latchkey.dev/record"), 2*each)
	require.Len(t, c.secrets("kube-system", client.MatchingLabels{"app.kubernetes.io/managed-by": "latchkey"}), each)

	c.kubectl("patch", "-n", home, "lease/latchkey", "--type=merge", "-p", `{"spec": {"holderIdentity": "another"}}`)
	require.ErrorContains(t, standby.Await(t.Context(), func(context.Context) error { return errors.New("still running") }), "lost the Lease")
}

func (c cluster) labelled(label string) []corev1.Secret {
	c.t.Helper()
	var list corev1.SecretList
	require.NoError(c.t, c.List(c.t.Context(), &list, client.HasLabels{label}))
	return list.Items
}
