package e2e

import (
	"strings"

	"github.com/stretchr/testify/require"
)

// editor may write Latchkey's kinds, and has no other right.
func (c cluster) editor(user string) {
	c.t.Helper()
	c.kubectl("create", "clusterrolebinding", user, "--clusterrole=d8:latchkey:editor", "--user="+user)
}

// allow gives a user one right in a namespace, and waits until it is in effect.
func (c cluster) allow(user, namespace, verb, resource string, names ...string) {
	c.t.Helper()
	name := strings.Join([]string{user, verb, resource}, "-")
	group, _ := strings.CutPrefix(resource, strings.Split(resource, ".")[0])
	c.apply(`{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: %s, namespace: %s},
  rules: [{apiGroups: [%q], resources: [%s], verbs: [%s], resourceNames: [%s]}]}`,
		name, namespace, strings.TrimPrefix(group, "."), strings.TrimSuffix(resource, group), verb, strings.Join(names, ","))
	c.kubectl("create", "rolebinding", name, "-n", namespace, "--role="+name, "--user="+user)
}

func (c cluster) applyAs(user, manifest string) error {
	_, err := c.Kubectl(c.t.Context(), manifest, "apply", "-f", "-", "--as="+user)
	return err
}

func noEscalation(c cluster) {
	c.editor("dev")
	own := accessYAML("dev", editApps)
	require.ErrorContains(c.t, c.applyAs("dev", own), "spec.grants[0]: you need the right to bind clusterroles/edit in namespace apps")
	c.allow("dev", "apps", "bind", "clusterroles.rbac.authorization.k8s.io", "edit")
	require.ErrorContains(c.t, c.applyAs("dev", own), "spec.grants[0]: you need the right to create rolebindings in namespace apps")
	c.allow("dev", "apps", "create", "rolebindings.rbac.authorization.k8s.io")
	require.ErrorContains(c.t, c.applyAs("dev", own), "spec.outputs[0]: you need the right to create secrets in namespace ci")
	c.allow("dev", "ci", "create", "secrets")
	require.NoError(c.t, c.applyAs("dev", own))
	c.awaitReady("clusteraccess/dev")

	allowed := strings.Repeat("{clusterRole: edit, namespace: apps}, ", 7)
	outputs := "outputs: [{namespace: ci, name: d1}, {namespace: ci, name: d2}, {namespace: ci, name: d3}, {namespace: ci, name: d4}, " +
		"{namespace: ci, name: d5}, {namespace: ci, name: d6}, {namespace: ci, name: d7}, "
	for _, name := range []string{"dev", "dev-new"} {
		for fields, denial := range map[string]string{
			"grants: [{clusterRole: edit}]":                                                                              "bind clusterroles/edit in the whole cluster",
			"grants: [{role: edit, namespace: apps}]":                                                                    "bind roles/edit in namespace apps",
			"grants: [" + allowed + "{clusterRole: admin, namespace: apps}]":                                             "spec.grants[7]",
			"grants: [" + allowed + "{clusterRole: edit, namespace: apps}], " + outputs + "{namespace: other, name: x}]": "spec.outputs[7]",
		} {
			require.ErrorContains(c.t, c.applyAs("dev", accessYAML(name, fields)), denial)
		}
	}
	remote := accessYAML("dev-remote", editApps, "target: {kubeconfigSecretRef: {namespace: other, name: admin}}")
	require.ErrorContains(c.t, c.applyAs("dev", remote), "spec.target: you need the right to get secrets/admin in namespace other")

	c.editor("on-call")
	current := c.secret("ci", "dev")
	for _, trigger := range []string{"rotate", "revoke"} {
		c.annotate("clusteraccess/dev", "latchkey.dev/"+trigger+"=1", "--as=on-call")
		current = c.next(current)
	}
}

func admitting(c cluster) {
	_, annotation, _ := strings.Cut(c.awaitCondition("early", "Ready", "NotAdmitted"), "set the annotation ")
	require.Nil(c.t, c.findSecret("ci", "early"))
	require.NotContains(c.t, strings.Join(c.madeFor("ClusterAccess/early"), " "), "Binding")

	c.editor("intruder")
	_, err := c.Kubectl(c.t.Context(), "", "annotate", "clusteraccess/early", annotation, "--as=intruder")
	require.ErrorContains(c.t, err, "you need the right to bind clusterroles/cluster-admin")

	c.annotate("clusteraccess/early", annotation)
	c.awaitReady("clusteraccess/early")
	require.True(c.t, c.can(c.findSecret("ci", "early"), "get nodes"))
}

func accessSchema(c cluster) {
	for fields, refusal := range map[string]string{
		"grants: []":                       "at least 1",
		"grants: [{namespace: apps}]":      "give either clusterRole or role",
		"grants: [{role: a}]":              "role needs a namespace",
		editApps + ", ttl: 0s":             "spec.ttl",
		editApps + ", expiresAt: tomorrow": "spec.expiresAt",
		editApps + ", outputs: [{namespace: a, name: b, server: 'http://c'}]":                  "spec.outputs[0].server",
		editApps + ", outputs: [{namespace: a, name: b, format: Token, key: c}]":               "key is only for",
		editApps + ", outputs: [{namespace: a, name: b, format: ArgoCD, argoCD: {shard: -1}}]": "argoCD.shard",
		editApps + ", outputs: [{namespace: a, name: b, format: ClusterAPI}]":                  "needs the name <cluster>-kubeconfig",
	} {
		require.ErrorContains(c.t, c.Apply(c.t.Context(), accessYAML("mistaken", fields)), refusal)
	}
}
