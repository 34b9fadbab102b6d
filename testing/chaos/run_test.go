package chaos

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/require"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/kube"
)

// source is one capability's source in a run.
type source struct {
	name, manifest string
	// secret is empty for the entrypoint.
	secret record.Place
	// stale is the token, or the Registration, that has to be replaced.
	stale string
}

// run is one seeded scenario, with a source of each capability.
type run struct {
	*world
	seed    int
	random  *rand.Rand
	prefix  string
	sources []*source
	edits   int
}

func (w *world) newRun(seed int) *run {
	r := &run{world: w, seed: seed, random: rand.New(rand.NewPCG(uint64(seed), 0)), prefix: fmt.Sprintf("run%d-", seed)}
	add := func(role, namespace, secret, manifest string) {
		name := r.prefix + role
		r.sources = append(r.sources, &source{
			name: name, manifest: strings.ReplaceAll(manifest, "NAME", name),
			secret: record.Place{Namespace: namespace, Name: strings.ReplaceAll(secret, "NAME", name)},
		})
	}
	const access = `{apiVersion: latchkey.dev/v1alpha1, kind: ClusterAccess, metadata: {name: NAME},
  spec: {grants: [{clusterRole: view, namespace: apps}], outputs: [{namespace: apps, name: NAME}]`
	add("node", "latchkey", "join-NAME", `{apiVersion: deckhouse.io/v1, kind: NodeGroup, metadata: {name: NAME}, spec: {nodeType: Static}}`)
	add("vm", "apps", "NAME-token", `{apiVersion: networking.istio.io/v1, kind: WorkloadGroup,
  metadata: {name: NAME, namespace: apps, labels: {latchkey.dev/token: "true"}}, spec: {template: {serviceAccount: vm}}}`)
	add("local", "apps", "NAME", access+"}}")
	add("remote", "apps", "NAME", access+", target: {selfRenew: true, kubeconfigSecretRef: {namespace: apps, name: NAME-admin}}}}")
	add("invitation", "apps", "NAME", `{apiVersion: latchkey.dev/v1alpha1, kind: ClusterInvitation, metadata: {name: NAME, namespace: apps}}`)
	add("own", "apps", "NAME", `{apiVersion: latchkey.dev/v1alpha1, kind: Access, metadata: {name: NAME, namespace: apps},
  spec: {serviceAccountName: vm, outputs: [{name: NAME}], logins: [{issuer: ci, claims: {sub: NAME}}]}}`)
	add("vendor", "", "", `{apiVersion: v1, kind: Secret, stringData: {regCode: `+r.code()+`},
  metadata: {name: NAME, namespace: latchkey, labels: {latchkey.dev/registration-entrypoint: "true"}}}`)
	return r
}

func (r *run) code() string {
	code := fmt.Sprintf("code-%016x", r.random.Uint64())
	r.leaks.Add("a code", code)
	return code
}

func (r *run) names() (names []string) {
	for _, s := range r.sources {
		names = append(names, s.name)
	}
	return names
}

// giveKubeconfig lets the remote access reach this same cluster, through the proxy too.
func (r *run) giveKubeconfig() {
	request := &authenticationv1.TokenRequest{}
	require.NoError(r.t, r.SubResource("token").Create(r.ctx, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: "apps", Name: "admin"}}, request))
	r.putKubeconfig(r.proxy.URL, r.CA(), request.Status.Token)
}

func (r *run) putKubeconfig(server string, ca []byte, token string) {
	r.takeKubeconfig()
	r.create(fmt.Sprintf(`{apiVersion: v1, kind: Secret, metadata: {name: %sremote-admin, namespace: apps}, stringData: {value: '{
  current-context: a, contexts: [{name: a, context: {cluster: a, user: a}}], users: [{name: a, user: {token: %s}}],
  clusters: [{name: a, cluster: {server: "%s", certificate-authority-data: %s}}]}'}}`,
		r.prefix, token, server, base64.StdEncoding.EncodeToString(ca)))
}

func (r *run) takeKubeconfig() {
	given := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "apps", Name: r.prefix + "remote-admin"}}
	require.NoError(r.t, client.IgnoreNotFound(r.Delete(r.ctx, given)))
}

// current is the source's token or Registration, and whether that is usable.
func (r *run) current(s *source) (string, bool) {
	if s.secret.Name == "" {
		var list v1alpha1.RegistrationList
		_ = r.List(r.ctx, &list)
		own := slices.DeleteFunc(list.Items, func(g v1alpha1.Registration) bool { return path.Base(g.Annotations["latchkey.dev/source"]) != s.name })
		if len(own) != 1 {
			return "", false
		}
		code, _ := kube.Find[corev1.Secret](r.ctx, r, "latchkey", own[0].Spec.RegistrationRequest.RegistrationCodeSecretRef.Name)
		return own[0].Name, code != nil
	}
	published, _ := kube.Find[corev1.Secret](r.ctx, r, s.secret.Namespace, s.secret.Name)
	if published == nil {
		return "", false
	}
	return hold(published).token, r.checker.usable(r.ctx, published)
}

// operation is something that a user asks for.
type operation struct {
	name string
	ask  func(*run)
	// await returns once Latchkey has done it.
	await func(*run)
}

var (
	issue      = operation{"an issue", (*run).createSources, (*run).awaitServed}
	rotation   = operation{"a rotation", func(r *run) { r.trigger("rotate") }, (*run).awaitServed}
	revocation = operation{"a revocation", func(r *run) { r.checker.doom(r.ctx, r.names()...); r.trigger("revoke") }, (*run).awaitServed}
	deletion   = operation{"a deletion", (*run).deleteSources, (*run).awaitRemoved}
	operations = []operation{issue, rotation, revocation, deletion}
)

func (r *run) do(op operation) {
	op.ask(r)
	r.checker.healthy()
	op.await(r)
}

// under asks for an operation during a fault. Before and after, all goes well.
func (r *run) under(op operation, fault func(ask func())) {
	if op.name != issue.name {
		r.do(issue)
	}
	fault(func() { op.ask(r) })
	r.checker.healthy()
	op.await(r)
	if op.name != deletion.name {
		r.do(deletion)
	}
}

func (r *run) createSources() {
	r.giveKubeconfig()
	for _, s := range r.sources {
		r.create(s.manifest)
	}
}

func (r *run) trigger(annotation string) {
	r.edits++
	for _, s := range r.sources {
		s.stale, _ = r.current(s)
		patch := fmt.Sprintf(`{"metadata": {"annotations": {"latchkey.dev/%s": "%d"}}}`, annotation, r.edits)
		if s.secret.Name == "" {
			patch = fmt.Sprintf(`{"stringData": {"regCode": %q}}`, r.code())
		}
		require.NoError(r.t, r.Patch(r.ctx, parse(s.manifest), client.RawPatch(types.MergePatchType, []byte(patch))))
	}
}

func (r *run) deleteSources() {
	r.checker.doom(r.ctx, r.names()...)
	for _, s := range r.sources {
		require.NoError(r.t, r.Delete(r.ctx, parse(s.manifest)))
	}
}

// awaitServed ends with the remote access on its own, so that all which follows tests its renewer.
func (r *run) awaitServed() {
	r.await(func() string {
		for _, s := range r.sources {
			if current, usable := r.current(s); !usable || current == s.stale {
				return s.name + " is not served"
			}
		}
		var remote v1alpha1.ClusterAccess
		_ = r.Get(r.ctx, client.ObjectKey{Name: r.prefix + "remote"}, &remote)
		if !meta.IsStatusConditionTrue(remote.Status.Conditions, v1alpha1.ConditionSelfRenewing) || !meta.IsStatusConditionTrue(remote.Status.Conditions, v1alpha1.ConditionReady) {
			return fmt.Sprint("the remote access is not Ready: ", remote.Status.Conditions)
		}
		return cmp.Or(r.renewerAmiss(), r.checker.loginAmiss(r.ctx, r.prefix+"own"))
	})
	r.checker.settled(r.ctx)
	r.takeKubeconfig()
}

func (r *run) renewerAmiss() string {
	var own corev1.SecretList
	_ = r.List(r.ctx, &own, client.InNamespace("latchkey"), client.MatchingLabels{"latchkey.dev/credential": "access"})
	for _, renewer := range own.Items {
		if hold(&renewer).source == r.prefix+"remote" && r.checker.usable(r.ctx, &renewer) {
			return ""
		}
	}
	return "the renewer does not work"
}

func (r *run) awaitReleased() {
	r.await(func() string {
		if held, _ := kube.Find[v1alpha1.ClusterAccess](r.ctx, r, "", r.prefix+"remote"); held != nil {
			return fmt.Sprint("the finalizer holds: ", held.Status.Conditions)
		}
		return ""
	})
}

func (r *run) awaitRemoved() {
	r.awaitReleased()
	r.await(func() string { return r.leftOver(r.prefix) })
	r.checker.healthy()
}

// awaitQuiet waits until Latchkey has had time to act, and has stopped writing.
func (r *run) awaitQuiet(quiet time.Duration) {
	began := time.Now()
	r.await(func() string {
		if min(time.Since(began), r.proxy.quietFor()) < quiet {
			return "Latchkey keeps writing"
		}
		return ""
	})
}
