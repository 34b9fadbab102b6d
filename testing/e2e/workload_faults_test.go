package e2e

import (
	"fmt"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/latchkey-dev/latchkey/internal/engine/record"
)

// terminatingNamespace goes on until Latchkey has run into one. The namespace controller empties it after 5 s, and a busy machine can be slower.
func terminatingNamespace(c cluster) {
	for attempt := 0; !c.logged("because it is being terminated"); attempt++ {
		require.Less(c.t, attempt, 5, "the log never said that a namespace is being terminated")
		name := fmt.Sprint("terminating-", attempt)
		c.workloadSecret(name, "")
		c.kubectl("delete", "namespace", name, "--wait=false")
		c.kubectl("delete", "-n", name, "secret", name+"-token", "--ignore-not-found")
		require.True(c.t, c.inMesh(c.workloadSecret("beside-"+name, "")))
		c.kubectl("wait", "--for=delete", "namespace/"+name, "--timeout=90s")
	}
}

func exhaustedQuota(c cluster) {
	c.tenant("quota")
	c.kubectl("create", "-n", "quota", "quota", "none", "--hard=secrets=0")
	c.kubectl("wait", "-n", "quota", "quota/none", "--for=jsonpath={.status.used.secrets}=0")
	c.workloadGroup("quota", "quota", "")
	c.awaitEvent("quota", "IssueFailed", "exceeded quota")
	require.True(c.t, c.inMesh(c.workloadSecret("beside-quota", "")))

	c.kubectl("delete", "-n", "quota", "quota/none")
	require.True(c.t, c.inMesh(c.secret("quota", "quota-token")))
	require.Len(c.t, c.events("quota", "IssueFailed"), 1)
}

func forgedRecord(c cluster) {
	victim := c.workloadSecret("victim", "")
	c.tenant("forger")
	c.apply("{apiVersion: v1, kind: Secret, metadata: {name: bystander, namespace: forger}}")
	bystander := c.secret("forger", "bystander")

	// Each is the record of a source that does not exist, which calls for deleting its Secret.
	forge := func(target *corev1.Secret) *corev1.Secret {
		forged := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "forger"}}
		require.NoError(c.t, record.Record{
			ID: record.ID{
				Capability: "workload",
				Source:     record.Source{Kind: "WorkloadGroup", Namespace: target.Namespace, Name: "absent"},
				Secret:     record.Place{Namespace: target.Namespace, Name: target.Name},
			},
			Published: record.Published{UID: target.UID},
		}.Encode(forged))
		require.NoError(c.t, c.Create(c.t.Context(), forged))
		return forged
	}
	forge(victim)
	forge(bystander)
	// This one could be genuine, and is for the name of a Secret that is not Latchkey's.
	c.apply("{apiVersion: v1, kind: Secret, metadata: {name: absent-token, namespace: forger}}")
	bystander = c.secret("forger", "absent-token")
	c.gone(forge(bystander))
	c.awaitTicks("workload-tokens", 1)
	require.Equal(c.t, victim, c.findSecret("victim", victim.Name))
	require.Equal(c.t, bystander, c.findSecret("forger", bystander.Name))
	require.NotNil(c.t, c.findSecret("forger", "bystander"))
	require.True(c.t, c.inMesh(victim))
}

func newSigningKey(c cluster) {
	before := c.secret("victim", "victim-token")
	c.StopAPIServer()
	c.awaitLog("read the API server's time")
	require.NoError(c.t, c.StartAPIServer(c.t.Context()))
	c.awaitTicks("workload-tokens", 4)
	require.Equal(c.t, before, c.findSecret("victim", before.Name))

	c.replaceSigningKey()
	after := c.next(before)
	require.Equal(c.t, "TokenRejected", why(after))
	require.False(c.t, c.inMesh(before))
	require.True(c.t, c.inMesh(after))
}

func becomesAPICredential(c cluster) {
	published := c.workloadSecret("widened", "latchkey.dev/audiences: vault")
	c.StopAPIServer()
	c.AddAPIServerFlags("--api-audiences=https://kubernetes.default.svc,vault")
	require.NoError(c.t, c.StartAPIServer(c.t.Context()))
	c.awaitEvent("widened", "APICredential", "")
	c.awaitRefused(token(published))
}

func changingCRD(c cluster) {
	const crd = "crd/workloadgroups.networking.istio.io"
	before := c.secret("victim", "victim-token")
	require.Equal(c.t, "v1", c.kubectl("get", crd, "-o=jsonpath={.spec.versions[0].name}"))
	c.kubectl("patch", crd, "--type=json", "-p", `[{"op": "replace", "path": "/spec/versions/0/served", "value": false}]`)
	require.True(c.t, c.inMesh(c.workloadSecret("older-version", "")))
	require.Equal(c.t, before.Data, c.findSecret("victim", before.Name).Data)

	c.kubectl("delete", crd)
	c.awaitOutOfMesh(before)
	c.eventually("the clean-up", func() bool {
		return len(c.secrets("", client.MatchingLabels{"latchkey.dev/credential": "workload"})) == 0
	})

	c.installCRD("istio-workloadgroups.yaml")
	require.True(c.t, c.inMesh(c.workloadSecret("returned", "")))
}
