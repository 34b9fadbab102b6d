package e2e

import (
	"cmp"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/capability"
	"github.com/latchkey-dev/latchkey/internal/capability/access"
	"github.com/latchkey-dev/latchkey/internal/capability/access/namespaced"
	"github.com/latchkey-dev/latchkey/internal/capability/access/remote"
	"github.com/latchkey-dev/latchkey/internal/capability/builtin"
	"github.com/latchkey-dev/latchkey/internal/capability/invitation"
	"github.com/latchkey-dev/latchkey/internal/capability/node"
	"github.com/latchkey-dev/latchkey/internal/capability/workload"
	"github.com/latchkey-dev/latchkey/internal/issuer/satoken"
	"github.com/latchkey-dev/latchkey/internal/kube/secret"
	"github.com/latchkey-dev/latchkey/internal/plugin/inventory"
	"github.com/latchkey-dev/latchkey/testing/controlplane"
	manifests "github.com/latchkey-dev/latchkey/testing/example"
)

// subject is one way to ask for a token, for the promises that all of them keep.
type subject struct {
	name string
	ask  func(c cluster, source string)
	// namespace and secretName, which takes the source's name, say where it is published.
	namespace, secretName string
	// bound is true for a ServiceAccount token, and addressed if the Secret has the cluster's address.
	bound, addressed bool
}

// fixtures are for the capabilities that take more than their descriptor's Example.
func fixtures() map[v1alpha1.Capability]subject {
	return map[v1alpha1.Capability]subject{
		node.Name:       {"node", func(c cluster, source string) { c.nodeGroup(source, "") }, home, "join-%s", false, true},
		workload.Name:   {"workload", func(c cluster, source string) { c.workloadGroup("mesh", source, "") }, "mesh", "%s-token", true, false},
		access.Name:     {"access", func(c cluster, source string) { c.access(source, editApps) }, "ci", "%s", true, true},
		namespaced.Name: {"own", askOwn, "mesh", "%s", true, true},
		invitation.Name: {"invitation", func(c cluster, source string) { c.apply("%s", invitationYAML(source, "")) }, "fleet-default", "%s", true, true},
		remote.Name:     {"target", askRemote, "ci", "%s", true, false},
	}
}

// subjects ranges over a list, so that no capability with tokens escapes the promises. It sets up those that go by their Example.
func (c cluster) subjects(list capability.List) (all []subject) {
	for _, d := range list.WithTokens() {
		k, found := fixtures()[d.Name]
		if !found {
			require.NotEmpty(c.t, d.Example, "give capability %s an Example, or a fixture", d.Name)
			for _, manifest := range manifests.Setup(d) {
				c.apply("%s", manifest)
			}
			// Latchkey installs the others when it starts.
			if !d.Kind.Own() && d.CRD == nil {
				c.kubectl("wait", "--for=condition=Established", "crd/"+d.Kind.CRD)
			}
			secret := manifests.Secret(d, "%s", home)
			ask := func(c cluster, source string) { c.apply("%s", manifests.Source(d, source, "")) }
			k = subject{name: string(d.Name), ask: ask, namespace: secret.Namespace, secretName: secret.Name, bound: d.Plugin.Tracer == nil}
		}
		all = append(all, k)
	}
	return all
}

func askOwn(c cluster, source string) {
	c.apply("{apiVersion: latchkey.dev/v1alpha1, kind: Access, metadata: {name: %s, namespace: mesh}, spec: {serviceAccountName: default, outputs: [{name: %[1]s}]}}", source)
}

// askRemote uses a certificate, which outlives a new signing key.
func askRemote(c cluster, source string) {
	admin, err := c.remote().KubeconfigFor("admin", "system:masters")
	require.NoError(c.t, err)
	c.storeFile(source, string(admin))
	c.access(source, viewApps, target(source, false))
}

// remote is the cluster that accesses with a target lead to.
func (c cluster) remote() cluster { return cluster{cmp.Or(c.target, c.shared), c.t} }

func (k subject) published(c cluster) *corev1.Secret {
	c.t.Helper()
	return c.secret(k.namespace, fmt.Sprintf(k.secretName, k.name))
}

func tokenIn(published *corev1.Secret) secret.Value {
	return inventory.Item{Published: published}.Token()
}

func (c cluster) works(published *corev1.Secret) bool {
	c.t.Helper()
	if remote.Capability.Plugin.Tracer.Matches(tokenIn(published)) {
		c = c.remote()
	}
	return c.reviewed(tokenIn(published).Reveal(), "istio-ca") || c.logsIn(tokenIn(published).Reveal())
}

// across makes one change, and then checks each capability against what it had published before.
func (c cluster) across(subjects []subject, name string, change func(), check func(c cluster, k subject, before *corev1.Secret)) {
	checks := map[string]func(cluster){}
	for _, k := range subjects {
		before := k.published(c)
		checks[name+": "+k.name] = func(c cluster) { check(c, k, before) }
	}
	change()
	c.together(checks)
}

func TestEveryCapabilityKeepsThePromises(t *testing.T) {
	t.Parallel()
	c := newFullCluster(t)
	c.tenant("mesh")
	c.target = newCluster(t, controlplane.Options{}).shared
	c.namespaces("fleet")
	c.remote().namespaces("apps")
	keepsThePromises(c, c.subjects(builtin.List))
}

func keepsThePromises(c cluster, subjects []subject) {
	const often = "verifyInterval: 15s\n"
	c.start(often)
	for _, k := range subjects {
		k.ask(c, k.name)
	}

	c.across(subjects, "a Secret in the way is left alone, and harms no neighbour", func() {}, func(c cluster, k subject, neighbour *corev1.Secret) {
		name := fmt.Sprintf(k.secretName, "blocked-"+k.name)
		c.apply("{apiVersion: v1, kind: Secret, metadata: {namespace: %s, name: %s}}", k.namespace, name)
		foreign := c.secret(k.namespace, name)
		k.ask(c, "blocked-"+k.name)
		c.awaitEvent("blocked-"+k.name, "SecretConflict", "is not Latchkey's")
		require.Equal(c.t, foreign, c.findSecret(k.namespace, name))
		require.True(c.t, c.works(neighbour))
	})

	c.across(subjects, "an edited Secret is replaced in place", func() {}, func(c cluster, _ subject, edited *corev1.Secret) {
		edited.Data = map[string][]byte{"token": []byte("edited")}
		require.NoError(c.t, c.Update(c.t.Context(), edited))
		repaired := c.next(edited)
		require.Equal(c.t, edited.UID, repaired.UID)
		require.True(c.t, c.works(repaired))
	})

	moved := often + fmt.Sprintf("cluster: {externalURL: %s/moved}\n", c.URL())
	c.across(subjects, "a new address rotates", func() { c.configure(moved) }, func(c cluster, k subject, before *corev1.Secret) {
		if k.addressed {
			require.Equal(c.t, "SpecChanged", why(c.next(before)))
		}
		require.True(c.t, c.works(before))
	})

	c.across(subjects, "a lower maxTTL revokes, and caps the next token", func() { c.configure(moved + "maxTTL: 30m") }, func(c cluster, _ subject, before *corev1.Secret) {
		capped := c.next(before)
		require.Equal(c.t, "LifetimeReduced", why(capped))
		require.WithinDuration(c.t, time.Now().Add(30*time.Minute), c.expiry(capped), patience)
		require.True(c.t, c.works(capped))
		c.eventually("the longer token to fail", func() bool { return !c.works(before) })
	})

	c.across(subjects, "a new signing key is noticed", c.replaceSigningKey, func(c cluster, k subject, before *corev1.Secret) {
		require.Equal(c.t, !k.bound, c.works(before))
		if k.bound {
			after := c.next(before)
			require.Equal(c.t, "TokenRejected", why(after))
			require.True(c.t, c.works(after))
		}
	})
	c.step("nothing leaks", nothingLeaks)
}

// expiry is what the API server goes by, and not what Latchkey says.
func (c cluster) expiry(published *corev1.Secret) time.Time {
	c.t.Helper()
	if claims, err := satoken.ReadClaims(tokenIn(published)); err == nil {
		return time.Unix(claims.ExpiresAt, 0)
	}
	expiry, err := time.Parse(time.RFC3339, string(c.tokenSecret(published).Data["expiration"]))
	require.NoError(c.t, err)
	return expiry
}

func (c cluster) replaceSigningKey() {
	c.t.Helper()
	for _, each := range slices.Compact([]cluster{c, c.remote()}) {
		each.StopAPIServer()
		require.NoError(c.t, each.ReplaceSigningKey())
		require.NoError(c.t, each.StartAPIServer(c.t.Context()))
	}
	if !inDeckhouse {
		// Latchkey's own token died too. A kubelet would bring a new one.
		c.stop()
		c.start("")
	}
}
