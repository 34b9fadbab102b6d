package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// gkeQuota is how GKE configures the ResourceQuota plugin.
const gkeQuota = `
apiVersion: apiserver.config.k8s.io/v1
kind: AdmissionConfiguration
plugins:
  - name: ResourceQuota
    configuration:
      apiVersion: apiserver.config.k8s.io/v1
      kind: ResourceQuotaConfiguration
      limitedResources:
        - resource: pods
          matchScopes: [{scopeName: PriorityClass, operator: In, values: [system-node-critical, system-cluster-critical]}]
`

// enforce makes a policy, and waits until it denies a dry run of this object.
func (c cluster) enforce(name, spec string, denied client.Object) {
	c.t.Helper()
	c.apply(`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: %s}, spec: {%s}}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: %[1]s},
  spec: {policyName: %[1]s, validationActions: [Deny]}}`, name, spec)
	c.eventually("the policy "+name, func() bool {
		return c.Create(c.t.Context(), denied.DeepCopyObject().(client.Object), client.DryRunAll) != nil
	})
}

// Like OpenShift's restricted-v2, this takes only a user and a group from the namespace's own range.
const openShiftPods = `
  matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]},
  validations: [{message: not in the namespace's range, expression: "
    ([object.spec.?securityContext] + object.spec.containers.map(c, c.?securityContext)).all(s,
    [s.?runAsUser, s.?fsGroup].all(id, id.orValue(1000660000) >= 1000660000))"}]`

// Like Autopilot, this refuses every write to kube-system but the control plane's own.
const autopilot = `
  matchConstraints: {namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: kube-system}},
    resourceRules: [{apiGroups: ["*"], apiVersions: ["*"], operations: ["*"], resources: ["*/*"], scope: Namespaced}]},
  validations: [{message: the namespace kube-system is managed, reason: Forbidden,
    expression: "request.userInfo.username in ['system:apiserver', 'system:kube-controller-manager']"}]`

// This cluster has the rules of GKE, Autopilot and OpenShift at once, and no bootstrap tokens.
func TestOnAManagedCluster(t *testing.T) {
	onlyOn(t, !inDeckhouse)
	admission := filepath.Join(t.TempDir(), "admission.yaml")
	require.NoError(t, os.WriteFile(admission, []byte(gkeQuota), 0o600))
	c := newFullCluster(t, "--admission-control-config-file="+admission, "--enable-bootstrap-token-auth=false",
		"--enable-admission-plugins=OwnerReferencesPermissionEnforcement")
	c.enforce("autopilot", autopilot, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "kube-system", Name: "any"}})
	c.start("")

	c.step("the pod is admitted", podIsAdmitted)
	c.step("a group says that kube-system is closed, and all else works", func(c cluster) {
		c.nodeGroup("worker", "")
		c.awaitEvent("worker", "KubeSystemClosed", "the namespace kube-system is managed")
		require.Regexp(c.t, `nodegroup/worker .*KubeSystemClosed`, c.plugin("status -A"))
		c.servesAllButNodes("closed")
	})
	c.step("once that is open, it says that bootstrap tokens are off", func(c cluster) {
		c.kubectl("delete", "validatingadmissionpolicybinding/autopilot")
		c.awaitEvent("worker", "TokenRejected", "--enable-bootstrap-token-auth")
		require.Nil(c.t, c.findSecret(home, "join-worker"))
		c.servesAllButNodes("open")
	})
}

func (c cluster) servesAllButNodes(name string) {
	require.True(c.t, c.can(c.readyAccess(name, editApps), "get pods"))
	require.True(c.t, c.inMesh(c.workloadSecret(name, "")))
	c.awaitAnswer(c.enrol(c.invite(name, "")))
	c.entrypoint(name, "regCode: %s", c.code())
	c.registration(name, "online")
}

func podIsAdmitted(c cluster) {
	var deployment appsv1.Deployment
	require.NoError(c.t, c.Get(c.t.Context(), client.ObjectKey{Namespace: home, Name: "latchkey"}, &deployment))
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: home, Name: "latchkey"}, Spec: deployment.Spec.Template.Spec}
	try := func(pod *corev1.Pod) error { return c.Create(c.t.Context(), pod.DeepCopy(), client.DryRunAll) }
	// A quota admits nothing until its controller has counted.
	c.eventually("the quota's status", func() bool { return try(pod) == nil })

	fixed := pod.DeepCopy()
	fixed.Spec.SecurityContext.RunAsUser = new(int64(65532))
	c.enforce("openshift", openShiftPods, fixed)
	require.ErrorContains(c.t, try(fixed), "not in the namespace's range")
	require.NoError(c.t, try(pod))

	c.kubectl("delete", "resourcequota/latchkey", "-n", home)
	c.eventually("the want of a quota to show", func() bool { return try(pod) != nil })
	require.ErrorContains(c.t, try(pod), "insufficient quota")
}
