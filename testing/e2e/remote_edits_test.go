package e2e

import (
	"fmt"
	"strings"
	"time"

	"github.com/stretchr/testify/require"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
)

func swappedGrants(p pair) {
	grants := func(roles ...string) string {
		return "grants: [{namespace: apps, clusterRole: " + strings.Join(roles, "}, {namespace: apps, clusterRole: ") + "}]"
	}
	mayView := target("swap", true, "mayGrant: [{namespace: apps, clusterRole: view}]")
	p.firstKubeconfig("swap")
	// A role that was mistyped at set-up can simply be corrected.
	p.access("swap", grants("amdin"), mayView)
	p.awaitCondition("swap", "Ready", "RoleNotFound")
	output := p.readyAccess("swap", grants("admin"), mayView)
	p.dropFirstKubeconfig("swap")
	bindsAdmin := func() bool {
		review := &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &authorizationv1.ResourceAttributes{
			Verb: "bind", Group: "rbac.authorization.k8s.io", Resource: "clusterroles", Name: "admin", Namespace: "apps",
		}}}
		clients, err := kubernetes.NewForConfig(p.configOf(p.renewer("swap").Data["value"]))
		require.NoError(p.t, err)
		review, err = clients.AuthorizationV1().SelfSubjectAccessReviews().Create(p.t.Context(), review, metav1.CreateOptions{})
		require.NoError(p.t, err)
		return review.Status.Allowed
	}
	require.True(p.t, bindsAdmin())

	for _, swapped := range []string{mayView, target("swap", true, "mayGrant: [{namespace: apps, clusterRole: edit}]")} {
		require.ErrorContains(p.t, p.Apply(p.t.Context(), accessYAML("swap", grants("edit"), swapped)),
			"this would withdraw admin at once, while granting edit takes a kubeconfig. First add the new grant")
	}
	require.True(p.t, p.can(output, "get roles"))

	p.readyAccess("swap", grants("view"), mayView)
	require.False(p.t, p.can(output, "get roles"))
	require.True(p.t, p.can(output, "get pods"))
	require.False(p.t, bindsAdmin(), "the renewer has given admin up too")
	p.deleteAndAwaitClean("swap")
}

func endedAccess(p pair) {
	output := p.independent("ended", viewApps)
	renewer := p.renewer("ended")
	p.access("ended", viewApps, target("ended", true), "expiresAt: "+time.Now().Add(8*time.Second).UTC().Format(time.RFC3339))
	p.awaitCondition("ended", "Ready", "Ended")
	p.gone(renewer)
	p.eventually("the target's clean-up", func() bool { return len(p.edge.madeFor("ClusterAccess/ended")) == 0 })
	last := p.secret("ci", "ended")
	require.Equal(p.t, output.UID, last.UID)
	p.edge.awaitRefused(p.bearer(output), p.bearer(last), p.bearer(renewer))
	require.Len(p.t, p.accessStatus("ended").Conditions, 1)

	p.access("ended", viewApps, target("ended", true))
	p.awaitCondition("ended", "Ready", "KubeconfigNeeded")
	impostor, ca := p.stranger(p.edge.posingAs())
	p.storeKubeconfig("ended", impostor.URL, ca, "token: x")
	p.awaitCondition("ended", "Ready", "DifferentCluster")
	p.firstKubeconfig("ended")
	require.True(p.t, p.can(p.next(last), "get pods"))
	p.deleteAndAwaitClean("ended")
}

func advertisedNamespaces(p pair) {
	const argo = "outputs: [{namespace: ci, name: argo, format: ArgoCD}, {namespace: ci, name: argo-listed, format: ArgoCD, argoCD: {namespaces: [%s]}}]"
	p.firstKubeconfig("argo")
	p.readyAccess("argo", viewApps, fmt.Sprintf(argo, "apps"), target("argo", true))
	p.dropFirstKubeconfig("argo")
	before := []*corev1.Secret{p.secret("ci", "argo"), p.secret("ci", "argo-listed")}

	p.access("argo", viewBoth, fmt.Sprintf(argo, "apps, other"), target("argo", true))
	p.awaitCondition("argo", "Ready", "KubeconfigNeeded")
	for _, output := range before {
		require.Equal(p.t, output, p.findSecret("ci", output.Name))
	}
	p.firstKubeconfig("argo")
	for _, output := range before {
		require.Equal(p.t, "apps,other", string(p.next(output).Data["namespaces"]))
	}
	p.deleteAndAwaitClean("argo")
}

// deletedNamespace takes with it both a binding and the renewer's right to that.
func deletedNamespace(p pair) {
	const argo = "outputs: [{namespace: ci, name: preview, format: ArgoCD}]"
	p.edge.namespaces("preview")
	p.firstKubeconfig("preview")
	output := p.readyAccess("preview", strings.Replace(viewBoth, "other", "preview", 1), argo, target("preview", true))
	p.dropFirstKubeconfig("preview")
	p.edge.kubectl("delete", "namespace", "preview")
	require.Equal(p.t, "apps", string(p.next(output).Data["namespaces"]))
	p.readyAccess("preview", viewApps, argo, target("preview", true))
	p.deleteAndAwaitClean("preview")
}
