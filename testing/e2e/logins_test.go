package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/latchkey-dev/latchkey/internal/gateway/exchange"
	"github.com/latchkey-dev/latchkey/internal/issuer/satoken"
	clusterinfo "github.com/latchkey-dev/latchkey/internal/kube/cluster"
	"github.com/latchkey-dev/latchkey/internal/kube/kubeconfig"
	"github.com/latchkey-dev/latchkey/internal/kube/secret"
	"github.com/latchkey-dev/latchkey/testing/controlplane"
	"github.com/latchkey-dev/latchkey/testing/issuer"
	"github.com/latchkey-dev/latchkey/testing/process"
)

const (
	mainBranch = "{issuer: github, claims: {repository_id: 4711, ref: refs/heads/main}}"
	anyBranch  = "{issuer: github, claims: {repository_id: ['4711'], ref: refs/heads/*}}"
	otherRepo  = "{issuer: github, claims: {repository_id: '9'}}"
	fromMain   = "logins: [" + mainBranch + "]"
)

// door is a cluster with a gateway, and the issuers that it trusts.
type door struct {
	cluster
	gateway *controlplane.Gateway
	github  *issuer.Issuer
	gitlab  *issuer.Issuer
	edge    *shared
}

func (d door) with(test func(door)) func(cluster) {
	return func(c cluster) { test(door{c, d.gateway, d.github, d.gitlab, d.edge}) }
}

func TestAccessesAndLogins(t *testing.T) {
	t.Parallel()
	d := door{cluster: newCluster(t, controlplane.Options{}), github: issuer.Start(), gitlab: issuer.Start(), edge: newCluster(t, controlplane.Options{OwnIssuer: true}).shared}
	defer d.github.Close()
	defer d.gitlab.Close()
	require.NoError(t, d.AddClusterInfo(t.Context()))
	d.namespaces("apps", "ci", "other")
	require.NoError(t, d.InstallCRDs(t.Context(), filepath.Join(example(".."), "crds")))
	d.access("early", "grants: [{clusterRole: cluster-admin}], outputs: []", fromMain)
	edge := cluster{d.edge, t}
	edge.kubectl("create", "clusterrolebinding", "discovery", "--clusterrole=system:service-account-issuer-discovery", "--group=system:unauthenticated")
	edge.namespaces("ci", "strangers")
	edge.kubectl("create", "serviceaccount", "runner", "-n", "ci")
	edge.kubectl("create", "serviceaccount", "runner", "-n", "strangers")

	address := process.FreeAddress()
	settings := fmt.Sprintf("gateway: {enabled: true, url: 'https://%s', issuers: {github: %s, gitlab: %s, edge: {url: %q, caBundle: %q, identifiedBy: [kubernetes.io/namespace]}}}",
		address, d.github.Setting("repository_id"), d.gitlab.Setting("project_id"), edge.URL(), edge.CA())
	d.start(settings)
	d.gateway = d.startGateway(address)

	d.together(map[string]func(cluster){
		"a team serves itself":                           aTeamServesItself,
		"an Access takes the rights of doing it by hand": anAccessTakesTheRightsOfDoingItByHand,
		"mistakes get a sentence":                        mistakesGetASentence,
		"a grant lasts exactly as long as it says":       grantingForAWhile,
		"another cluster's pod has exactly the grants":   d.with(aPodLogsIn),
		"the manual's jobs log in":                       d.with(theManualsJobsLogIn),
		"a login is logged, shown and traced":            d.with(aLoginIsTraced),
		"what is forged or does not match is refused":    d.with(refusals),
		"a tenant's forged record or status admits none": d.with(forgedByATenant),
		"the gateway's own credential is confined":       d.with(theGatewayIsConfined),
		"what ends the tokens of a ClusterAccess":        d.with(endingLogins("")),
		"what ends the tokens of an Access":              d.with(endingLogins("ending")),
	})
	d.step("it answers while the hooks and the issuer are down", d.with(aloneWithTheAPIServer))
	d.step("nothing leaks", d.with(nothingLeaksAtTheGateway))
	d.step("a deletion ends logins while the hooks are down", d.with(deletedWithNoHooks))
	d.step("turning it off kills its tokens and its rights", d.with(func(d door) {
		token := d.logIn(exchange.Access{Name: "pod"}, d.podToken("ci")).AccessToken
		if !inDeckhouse {
			require.Contains(d.t, d.pluginSays("settings set gateway.enabled=false --dry-run"), "clusteraccess/pod, from its logins (GatewayDisabled)")
		}
		d.configure("{}")
		d.awaitCurrent("GatewayDisabled", "clusteraccess/pod")
		d.awaitRefused(token, d.gateway.Token)
	}))
}

func (c cluster) startGateway(address string) *controlplane.Gateway {
	c.t.Helper()
	started, err := c.StartGateway(c.t.Context(), program("latchkey-gateway"), home, address)
	if started != nil {
		c.t.Cleanup(func() { _ = started.Stop(syscall.SIGKILL) })
	}
	require.NoError(c.t, err)
	return started
}

func (c cluster) pluginSays(command string) string {
	c.t.Helper()
	_, said, err := c.tryPlugin("", command)
	require.NoError(c.t, err, said)
	return said
}

// job is the proof of a job on the main branch. Its subject is the test's own, and so is its allowance.
func (d door) job(changed issuer.Claims) string {
	claims := d.github.Claims(d.gateway.URL, issuer.Claims{"sub": d.t.Name(), "repository_id": "4711", "ref": "refs/heads/main", "run_id": "77"})
	for name, value := range changed {
		claims[name] = value
	}
	return d.known("a proof", d.github.Token(d.gateway.URL, claims))
}

// known teaches the leak check a token, which no Secret has.
func (c cluster) known(what, token string) string {
	c.leaks.Add(what, token[strings.LastIndex(token, ".")+1:])
	return token
}

// logIn waits, since the gateway learns of an access at about the moment that it is Ready.
func (d door) logIn(access exchange.Access, proof string) (answer exchange.Answer) {
	d.t.Helper()
	d.eventually("a login to "+access.String(), func() bool {
		var err error
		answer, err = d.gateway.LogIn(d.t.Context(), proof, access)
		return err == nil
	})
	require.True(d.t, d.logsIn(d.known("a token from the gateway", answer.AccessToken)))
	return answer
}

// refuses waits, since the gateway learns of a change at about the moment that its status shows.
func (d door) refuses(access exchange.Access, proof, why string) {
	d.t.Helper()
	d.eventually("the refusal of "+why, func() bool {
		answer, err := d.gateway.LogIn(d.t.Context(), proof, access)
		require.Empty(d.t, answer.AccessToken, why)
		return strings.Contains(err.Error(), "this token does not log in to that access")
	})
}

// holder is the kubeconfig that an answer is enough for, as an output.
func (d door) holder(answer exchange.Answer) *corev1.Secret {
	ca, err := clusterinfo.ParseBundle(string(answer.CA))
	require.NoError(d.t, err)
	config, err := kubeconfig.Write("job", answer.Namespace, clusterinfo.Endpoint{Server: answer.Server, CA: ca}, secret.New(answer.AccessToken))
	require.NoError(d.t, err)
	return &corev1.Secret{Data: map[string][]byte{"kubeconfig": config}}
}

func (d door) gatewayLog() string {
	log, err := os.ReadFile(d.gateway.Log)
	require.NoError(d.t, err)
	return string(log)
}

// podToken is what a kubelet of the other cluster would mount into a pod of this namespace.
func (d door) podToken(namespace string) string {
	edge := cluster{d.edge, d.t}
	edge.apply(`{apiVersion: v1, kind: Pod, metadata: {name: job, namespace: %s}, spec: {serviceAccountName: runner, containers: [{name: job, image: none}]}}`, namespace)
	return d.known("a pod's token", edge.kubectl("create", "token", "runner", "-n", namespace, "--bound-object-kind=Pod", "--bound-object-name=job", "--audience", d.gateway.URL))
}

func aPodLogsIn(d door) {
	access := exchange.Access{Name: "pod"}
	d.access("pod", editApps, "outputs: []", "logins: [{issuer: edge, claims: {kubernetes.io/namespace: ci, kubernetes.io/serviceaccount/name: run*}}]")
	d.awaitReady("clusteraccess/pod")
	answer := d.logIn(access, d.podToken("ci"))
	require.EqualValues(d.t, 3600, answer.ExpiresIn)
	require.True(d.t, d.can(d.holder(answer), "create configmap made-by-a-pod"))
	for _, command := range []string{"get pods -n other", "get nodes", "get secrets -n " + home, "create role x --verb=get --resource=pods"} {
		require.False(d.t, d.can(d.holder(answer), command), command)
	}
	d.refuses(access, d.podToken("strangers"), "another namespace's pod")
	d.refuses(access, cluster{d.edge, d.t}.kubectl("create", "token", "runner", "-n", "ci"), "a token for its own API server")
	d.refuses(access, d.job(issuer.Claims{"kubernetes.io": issuer.Claims{"namespace": "ci", "serviceaccount": issuer.Claims{"name": "runner"}}}), "another issuer's word for it")
	d.refuses(access, answer.AccessToken, "a token from the gateway")
}

func aLoginIsTraced(d door) {
	d.team("traced")
	d.ownAccess("traced", "deploy", fromMain, "ttl: 20m")
	answer := d.logIn(exchange.Access{Namespace: "traced", Name: "deploy"}, d.job(nil))
	require.EqualValues(d.t, 1200, answer.ExpiresIn)
	require.True(d.t, d.can(d.holder(answer), "get pods"))
	claims, err := satoken.ReadClaims(secret.New(answer.AccessToken))
	require.NoError(d.t, err)
	require.Regexp(d.t, `"msg":"login","access":"access/traced/deploy".*"repository_id":"4711","run_id":"77".*"tokenID":"`+claims.ID, d.gatewayLog())

	d.kubectl("wait", "access/deploy", "-n", "traced", "--for=jsonpath={.status.lastLogin.tokenID}="+claims.ID, "--timeout="+patience.String())
	d.ownAccess("traced", "deploy", fromMain, "ttl: 30m")
	require.Regexp(d.t, `Last login: .* of github, with the token ID `+claims.ID, d.plugin("describe access/deploy -n traced --as=traced"))
	require.Regexp(d.t, `access/deploy +\(logins\) +Ready +- +- +- +20\d\d-`, d.plugin("status -n traced --as=traced"))
	require.Regexp(d.t, `(?s)Source: +access/deploy -n traced.*Token ID: +`+claims.ID+`.*Works: +yes`, d.plugin("whois", answer.AccessToken))
	d.pluginFails("", "get access/deploy -n traced", "has only logins")

	require.Contains(d.t, d.plugin("revoke access/deploy -n traced --as=traced --yes"), "the tokens of its logins are rejected")
	require.False(d.t, d.logsIn(answer.AccessToken))
}

func aloneWithTheAPIServer(d door) {
	access := exchange.Access{Name: "guarded"}
	d.awaitTicks("gateway", 1)
	before := d.writes()
	d.stop()
	second := door{d.cluster, d.startGateway(process.FreeAddress()), d.github, d.gitlab, d.edge}
	d.github.AddKey()
	second.logIn(access, d.job(nil))
	d.logIn(access, d.job(nil))
	d.github.Down.Store(true)
	d.logIn(access, d.job(nil))
	require.NoError(d.t, second.gateway.Stop(syscall.SIGTERM), "it ends cleanly")

	d.start("")
	d.awaitTicks("namespaced-access", 1)
	require.Empty(d.t, d.writes()[len(before):], "a restart writes nothing")
}

func deletedWithNoHooks(d door) {
	const fromEdge = "logins: [{issuer: edge, claims: {kubernetes.io/namespace: ci}}]"
	d.team("leaving")
	d.ownAccess("leaving", "left", fromEdge)
	d.access("left", editApps, "outputs: []", fromEdge)
	own, wide, proof := exchange.Access{Namespace: "leaving", Name: "left"}, exchange.Access{Name: "left"}, d.podToken("ci")
	tokens := []string{d.logIn(own, proof).AccessToken, d.logIn(wide, proof).AccessToken}

	d.stop()
	require.NoError(d.t, d.AddControllers(d.t.Context(), "garbagecollector"))
	d.kubectl("delete", "-n", "leaving", "access/left", "clusteraccess/left")
	d.awaitRefused(tokens...)
	for _, access := range []exchange.Access{own, wide} {
		// While the gateway's table still has an access, it is the API server that refuses.
		_, err := d.gateway.LogIn(d.t.Context(), proof, access)
		require.Regexp(d.t, "cannot give out a token now|does not log in to that access", err, access.String())
	}
	d.start("")
}

func nothingLeaksAtTheGateway(d door) {
	metrics, err := controlplane.Fetch(d.t.Context(), d.gateway.Client, d.gateway.MetricsURL)
	require.NoError(d.t, err)
	require.Regexp(d.t, `latchkey_gateway_logins_total{result="granted"} [1-9]`, metrics)
	require.Contains(d.t, metrics, `latchkey_gateway_issuer_up{issuer="edge"} 1`)
	d.known("the gateway's own token", d.gateway.Token)
	require.Empty(d.t, d.leaks.Search(map[string]string{"the gateway's log": d.gatewayLog(), "the gateway's metrics": metrics}))
	nothingLeaks(d.cluster)
}

// endingLogins is for an Access in this namespace, or else for a ClusterAccess. Each way to end has an access of its own.
func endingLogins(namespace string) func(door) {
	return func(d door) {
		if namespace != "" {
			d.team(namespace)
		}
		object := func(name string) []string { return []string{"clusteraccess/" + name} }
		apply := func(d door, name string, fields ...string) {
			d.access(name, append(fields, editApps, "outputs: []")...)
		}
		if namespace != "" {
			object = func(name string) []string { return []string{"access/" + name, "-n", namespace} }
			apply = func(d door, name string, fields ...string) { d.apply("%s", ownAccessYAML(namespace, name, fields...)) }
		}
		annotating := func(annotation string) func(door, string) {
			return func(d door, name string) { d.annotate(append(object(name), annotation)...) }
		}
		tests := map[string]func(cluster){}
		for name, end := range map[string]func(door, string){
			"revoked":   annotating("latchkey.dev/revoke=1"),
			"suspended": annotating("latchkey.dev/suspend=true"),
			"deleted":   func(d door, name string) { d.kubectl(append([]string{"delete"}, object(name)...)...) },
			"narrowed":  func(d door, name string) { apply(d, name, "logins: ["+otherRepo+", "+mainBranch+"]") },
			"ended": func(d door, name string) {
				apply(d, name, "logins: ["+anyBranch+"]", "expiresAt: '"+time.Now().Add(5*time.Second).Format(time.RFC3339)+"'")
			},
		} {
			tests[name] = d.with(func(d door) {
				access, proof := exchange.Access{Namespace: namespace, Name: name}, d.job(issuer.Claims{"ref": "refs/heads/feature"})
				apply(d, name, "logins: ["+anyBranch+", "+otherRepo+"]")
				covered, other := d.logIn(access, proof), d.logIn(access, d.job(issuer.Claims{"repository_id": "9"}))
				end(d, name)
				d.awaitRefused(covered.AccessToken)
				d.refuses(access, proof, "the same proof")
				switch name {
				case "narrowed":
					require.True(d.t, d.logsIn(other.AccessToken))
					d.logIn(access, d.job(nil))
				case "revoked":
					d.eventually("a younger proof to log in", func() bool { _, err := d.gateway.LogIn(d.t.Context(), d.job(nil), access); return err == nil })
					d.refuses(access, proof, "the proof from before")
					fallthrough
				default:
					d.awaitRefused(other.AccessToken)
				}
			})
		}
		d.together(tests)
	}
}
