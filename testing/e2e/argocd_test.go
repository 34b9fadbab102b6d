package e2e

import (
	"encoding/json"
	"fmt"

	"github.com/stretchr/testify/require"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

// argoConfig reads a cluster Secret as Argo CD does.
func (c cluster) argoConfig(published *corev1.Secret) *rest.Config {
	c.t.Helper()
	require.Equal(c.t, "cluster", published.Labels["argocd.argoproj.io/secret-type"])
	var config struct {
		BearerToken     string
		TLSClientConfig struct{ CAData []byte }
	}
	require.NoError(c.t, json.Unmarshal(published.Data["config"], &config))
	return &rest.Config{
		Host: string(published.Data["server"]), BearerToken: config.BearerToken,
		TLSClientConfig: rest.TLSClientConfig{CAData: config.TLSClientConfig.CAData},
	}
}

func argoCDExample(c cluster) {
	c.kubectl("apply", "-f", example("clusteraccess-argocd.yaml"))
	c.awaitReady("clusteraccess/argocd")
	argo := c.findSecret("argocd", "cluster-production")
	for key, want := range map[string]string{"name": "production", "namespaces": "apps"} {
		require.Equal(c.t, want, string(argo.Data[key]))
	}
	config := c.argoConfig(argo)
	c.listsPods(config)

	// This is why it needs resource.respectRBAC, and the review with which "strict" then skips the kind.
	clients, err := kubernetes.NewForConfig(config)
	require.NoError(c.t, err)
	_, err = clients.CoreV1().PodTemplates("apps").List(c.t.Context(), metav1.ListOptions{})
	require.True(c.t, apierrors.IsForbidden(err), err)
	review := &authorizationv1.SelfSubjectAccessReview{}
	review.Spec.ResourceAttributes = &authorizationv1.ResourceAttributes{Namespace: "apps", Verb: "list", Resource: "podtemplates"}
	review, err = clients.AuthorizationV1().SelfSubjectAccessReviews().Create(c.t.Context(), review, metav1.CreateOptions{})
	require.NoError(c.t, err)
	require.False(c.t, review.Status.Allowed)

	c.annotate("clusteraccess/argocd", "latchkey.dev/revoke=1")
	require.Equal(c.t, argo.UID, c.next(argo).UID)
	c.awaitRefused(config.BearerToken)
}

func argoOutput(name, server string) string {
	return fmt.Sprintf("outputs: [{namespace: ci, name: %s, format: ArgoCD, server: %q, argoCD: {shard: 0, project: apps}}]", name, server)
}

func argoCDDuplicates(c cluster) {
	first := c.readyAccess("twin-a", editApps, argoOutput("twin-a", "External"))
	second := c.readyAccess("twin-b", editApps, argoOutput("twin-b", c.URL()))
	c.awaitEvent("twin-a", "DuplicateServer", "as ci/twin-b does")
	c.awaitEvent("twin-b", "DuplicateServer", "as ci/twin-a does")
	c.listsPods(c.argoConfig(first))
	c.listsPods(c.argoConfig(second))

	c.access("twin-b", editApps, argoOutput("twin-b", "External?name=b"))
	apart := c.next(second)
	for key, want := range map[string]string{"server": c.URL() + "?name=b", "shard": "0", "project": "apps"} {
		require.Equal(c.t, want, string(apart.Data[key]))
	}
	c.listsPods(c.argoConfig(apart))
	c.awaitCondition("twin-b", "ServerTrusted", "ServerTrusted")
}

func remoteArgoCD(p pair) {
	p.firstKubeconfig("argo")
	server := p.edge.URL() + "?name=apps"
	p.edge.listsPods(p.argoConfig(p.readyAccess("argo-a", viewApps, target("argo", false), argoOutput("argo-a", server))))
	p.readyAccess("argo-b", viewApps, target("argo", false), argoOutput("argo-b", "External?name=apps"))
	p.awaitEvent("argo-a", "DuplicateServer", server+", as ci/argo-b does")
	p.deleteAndAwaitClean("argo-a")
	p.deleteAndAwaitClean("argo-b")
}
