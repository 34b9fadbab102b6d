package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/latchkey-dev/latchkey/testing/controlplane"
)

func TestWorkloadTokens(t *testing.T) {
	t.Parallel()
	c := newCluster(t, controlplane.Options{APIServerFlags: []string{"--service-account-max-token-expiration=1h"}})
	c.start(workloadSettings(""))
	c.installCRD("istio-workloadgroups.yaml")

	c.together(map[string]func(cluster){
		"a token is for its audience and is no login":       onlyItsAudience,
		"revoking one group spares another on its account":  sharedAccount,
		"a lifetime that the server shortens issues once":   shortenedLifetime,
		"an edited, emptied or deleted Secret is put right": repairedSecret,
		"a tool that keeps overwriting causes no flood":     contendedSecret,
		"consent is needed and can be withdrawn":            consent,
		"the printed consent survives Flux":                 consentUnderFlux,
		"an account made again gets a token":                recreatedAccount,
		"removing the label or the group revokes":           removeWorkloadGroups,
		"a Terminating namespace harms only itself":         terminatingNamespace,
		"an exhausted quota harms only itself":              exhaustedQuota,
		"a forged record reaches nothing":                   forgedRecord,
	})
	c.step("a restart writes nothing", restartWritesNothing("workload-tokens"))
	c.step("the root has another name, and outlasts its ConfigMap", renamedRoot)
	c.step("an outage is no verdict, and a new signing key is", newSigningKey)
	c.step("an audience that becomes the API server's is revoked", becomesAPICredential)
	c.step("the CRD may change, go and come back", changingCRD)
	c.step("nothing leaks", nothingLeaks)
}

func workloadSettings(more string) string {
	return "{verifyInterval: 15s, workloadTokens: {ttl: 1h, allowedAudiences: [vault, 'https://kubernetes.default.svc'], " + more + "}}"
}

// tenant makes a namespace with an account "vm" that consents to any group.
func (c cluster) tenant(namespace string) {
	c.t.Helper()
	c.apply(`
{apiVersion: v1, kind: Namespace, metadata: {name: %s}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: vm, namespace: %[1]s, annotations: {latchkey.dev/workload-groups: "*"}}}`, namespace)
}

func (c cluster) workloadGroup(namespace, name, annotations string) {
	c.t.Helper()
	c.apply(`
apiVersion: networking.istio.io/v1beta1
kind: WorkloadGroup
metadata: {name: %s, namespace: %s, labels: {latchkey.dev/token: "true"}, annotations: {%s}}
spec: {template: {serviceAccount: vm}}`, name, namespace, annotations)
}

// workloadSecret makes a tenant with one group, all of the same name, and waits until it is served.
func (c cluster) workloadSecret(name, annotations string) *corev1.Secret {
	c.t.Helper()
	c.tenant(name)
	c.workloadGroup(name, name, annotations)
	c.awaitEvent(name, "Issued", "")
	return c.secret(name, name+"-token")
}

func (c cluster) passes(published *corev1.Secret, audience string) bool {
	c.t.Helper()
	return c.reviewed(token(published), audience)
}

func (c cluster) reviewed(token, audience string) bool {
	c.t.Helper()
	review := &authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{Token: token, Audiences: []string{audience}}}
	require.NoError(c.t, c.Create(c.t.Context(), review))
	return review.Status.Authenticated
}

func (c cluster) inMesh(published *corev1.Secret) bool { return c.passes(published, "istio-ca") }

func (c cluster) awaitOutOfMesh(published ...*corev1.Secret) {
	c.t.Helper()
	c.eventually("the tokens to fail", func() bool { return !slices.ContainsFunc(published, c.inMesh) })
}

func onlyItsAudience(c cluster) {
	c.kubectl("apply", "-f", example("workloadgroup.yaml"))
	published := c.secret("apps", "billing-token")
	require.True(c.t, c.inMesh(published))
	require.False(c.t, c.passes(published, "vault"))
	require.False(c.t, c.logsIn(token(published)))

	c.annotate("-n", "apps", "workloadgroup/billing", "latchkey.dev/audiences=vault")
	require.True(c.t, c.passes(c.next(published), "vault"))
	c.awaitOutOfMesh(published)

	c.tenant("login")
	c.workloadGroup("login", "login", "latchkey.dev/audiences: 'https://kubernetes.default.svc'")
	c.awaitEvent("login", "APICredential", "--api-audiences")
	require.Nil(c.t, c.findSecret("login", "login-token"))
	c.kubectl("delete", "-n", "login", "workloadgroup/login")
}

func sharedAccount(c cluster) {
	first := c.workloadSecret("shared", "")
	c.workloadGroup("shared", "other", "")
	other := c.secret("shared", "other-token")
	c.annotate("-n", "shared", "workloadgroup/shared", "latchkey.dev/rotate=1")
	second := c.next(first)
	require.True(c.t, c.inMesh(first))

	c.annotate("-n", "shared", "workloadgroup/shared", "latchkey.dev/revoke=1")
	third := c.next(second)
	c.awaitOutOfMesh(first, second)
	require.True(c.t, c.inMesh(third))
	require.True(c.t, c.inMesh(other))

	c.annotate("-n", "shared", "workloadgroup/shared", "latchkey.dev/suspend=true")
	c.awaitOutOfMesh(third)
}

func (c cluster) tokenRequests(namespace string) (count int) {
	for _, write := range c.writes() {
		if write.ObjectRef.Subresource == "token" && write.ObjectRef.Namespace == namespace {
			count++
		}
	}
	return count
}

func shortenedLifetime(c cluster) {
	c.workloadSecret("week", "latchkey.dev/ttl: 7d")
	c.awaitEvent("week", "LifetimeShortened", "from 7d to 1h")
	c.awaitTicks("workload-tokens", 3)
	require.Equal(c.t, 1, c.tokenRequests("week"))
}

func repairedSecret(c cluster) {
	current := c.workloadSecret("edited", "")
	c.kubectl("label", "-n", "edited", "secret/edited-token", "team=a")
	c.awaitTicks("workload-tokens", 1)
	require.Equal(c.t, 1, c.tokenRequests("edited"))

	for _, patch := range []string{`{"stringData": {"token": "x"}}`, `{"data": null}`, `{"metadata": {"annotations": null}}`} {
		c.kubectl("patch", "-n", "edited", "secret/edited-token", "--type=merge", "-p", patch)
		c.eventually("the repair", func() bool {
			found := c.findSecret("edited", "edited-token")
			return len(token(found)) > 1 && token(found) != token(current)
		})
		current = c.findSecret("edited", "edited-token")
		require.True(c.t, c.inMesh(current))
		require.Equal(c.t, "a", current.Labels["team"])
	}
	require.NoError(c.t, c.Delete(c.t.Context(), current))
	require.True(c.t, c.inMesh(c.next(current)))
	c.awaitOutOfMesh(current)
}

func contendedSecret(c cluster) {
	published := c.workloadSecret("contended", "")
	edits := 0
	overwrite := func() {
		edits++
		require.NoError(c.t, c.Patch(c.t.Context(), published, client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"stringData": {"token": "%d"}}`, edits))))
	}
	c.eventually("the back-off", func() bool { overwrite(); return edits > 100 && len(c.events("contended", "SecretContended")) > 0 })
	require.Less(c.t, c.tokenRequests("contended"), 15)
	c.eventually("the repair", func() bool { return c.inMesh(c.findSecret("contended", published.Name)) })
}

func consent(c cluster) {
	c.apply("{apiVersion: v1, kind: Namespace, metadata: {name: consent}}")
	c.workloadGroup("consent", "consent", "")
	c.awaitEvent("consent", "AccountNotFound", `ServiceAccount "vm" not found in "consent"`)
	c.kubectl("create", "-n", "consent", "serviceaccount", "vm")
	c.awaitEvent("consent", "NoConsent", "")
	require.Nil(c.t, c.findSecret("consent", "consent-token"))

	_, command, _ := strings.Cut(c.events("consent", "NoConsent")[0].Message, "kubectl ")
	c.kubectl(strings.Fields(command)...)
	published := c.secret("consent", "consent-token")
	require.True(c.t, c.inMesh(published))
	c.annotate("-n", "consent", "serviceaccount/vm", "latchkey.dev/workload-groups-")
	c.awaitOutOfMesh(published)
}

func recreatedAccount(c cluster) {
	first := c.workloadSecret("recreated", "")
	c.kubectl("delete", "-n", "recreated", "serviceaccount/vm")
	c.tenant("recreated")
	require.True(c.t, c.inMesh(c.next(first)))
}

func removeWorkloadGroups(c cluster) {
	unlabelled, deleted := c.workloadSecret("unlabelled", ""), c.workloadSecret("removed", "")
	c.kubectl("label", "-n", "unlabelled", "workloadgroup/unlabelled", "latchkey.dev/token-")
	c.kubectl("delete", "-n", "removed", "workloadgroup/removed")
	c.awaitOutOfMesh(unlabelled, deleted)
	require.Empty(c.t, append(c.secrets("unlabelled", nil), c.secrets("removed", nil)...))
}

func renamedRoot(c cluster) {
	const root = "{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, namespace: rooted}, data: {root-cert.pem: %s}}"
	awaitRoot := func(want string) {
		c.eventually("the root "+want, func() bool { return string(c.secret("rooted", "rooted-token").Data["root-cert.pem"]) == want })
	}
	c.workloadSecret("rooted", "")
	c.apply(root, "istio-ca-root-cert", "default")
	c.apply(root, "own-root", "own")
	awaitRoot("default")
	c.configure(workloadSettings("rootCertConfigMap: own-root"))
	awaitRoot("own")

	before := c.secret("rooted", "rooted-token")
	c.kubectl("delete", "-n", "rooted", "configmap/own-root")
	c.annotate("-n", "rooted", "workloadgroup/rooted", "latchkey.dev/rotate=1")
	after := c.next(before)
	require.Equal(c.t, "RotateRequested", why(after))
	require.Equal(c.t, "own", string(after.Data["root-cert.pem"]))
	require.True(c.t, c.inMesh(after))

	c.apply(root, "own-root", "next")
	awaitRoot("next")
	c.configure(workloadSettings(""))
	awaitRoot("default")
}
