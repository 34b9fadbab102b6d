package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/latchkey-dev/latchkey/internal/issuer/satoken"
	"github.com/latchkey-dev/latchkey/internal/kube/secret"
)

// team makes a namespace whose admin is the user of the same name, and whose account deployer may edit in it.
func (c cluster) team(name string) {
	c.t.Helper()
	c.apply(`{apiVersion: v1, kind: Namespace, metadata: {name: %s}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: deployer, namespace: %[1]s}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: admin, namespace: %[1]s},
  roleRef: {kind: ClusterRole, name: admin}, subjects: [{kind: User, name: %[1]s}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: deployer, namespace: %[1]s},
  roleRef: {kind: ClusterRole, name: edit}, subjects: [{kind: ServiceAccount, name: deployer}]}`, name)
}

func ownAccessYAML(namespace, name string, fields ...string) string {
	return fmt.Sprintf("---\n{apiVersion: latchkey.dev/v1alpha1, kind: Access, metadata: {name: %s, namespace: %s}, spec: {serviceAccountName: deployer, %s}}",
		name, namespace, strings.Join(fields, ", "))
}

// ownAccess is applied by the namespace's admin.
func (c cluster) ownAccess(namespace, name string, fields ...string) {
	c.t.Helper()
	require.NoError(c.t, c.applyAs(namespace, ownAccessYAML(namespace, name, fields...)))
	c.awaitCurrent("Ready", "-n", namespace, "access/"+name)
}

// awaitCurrent waits until Ready has a reason for the spec as it is now.
func (c cluster) awaitCurrent(reason string, object ...string) {
	c.t.Helper()
	c.eventually(fmt.Sprint(object, " to be ", reason), func() bool {
		seen := strings.Fields(c.kubectl(append([]string{"get",
			`-o=jsonpath={.metadata.generation} {.status.observedGeneration} {.status.conditions[?(@.type=="Ready")].reason}`}, object...)...))
		return len(seen) == 3 && seen[0] == seen[1] && seen[2] == reason
	})
}

func aTeamServesItself(c cluster) {
	c.team("shop")
	c.ownAccess("shop", "deploy", "outputs: [{name: deploy}]")
	first := c.secret("shop", "deploy")
	require.True(c.t, c.can(first, "create configmap made"))
	for _, command := range []string{"get pods -n apps", "get nodes", "get secrets -n " + home} {
		require.False(c.t, c.can(first, command), command)
	}
	require.Regexp(c.t, `access/deploy +shop/deploy +Ready`, c.plugin("status -n shop --as=shop"))
	require.Contains(c.t, c.plugin("whois -n shop --as=shop", string(first.Data["kubeconfig"])), "kubectl latchkey revoke access/deploy -n shop")

	c.plugin("revoke access/deploy -n shop --as=shop --yes")
	require.False(c.t, c.logsIn(c.bearer(first)))
	require.True(c.t, c.can(c.secret("shop", "deploy"), "get pods"))
	c.kubectl("delete", "access/deploy", "-n", "shop", "--as=shop")
	c.eventually("the clean-up", func() bool { return len(c.madeFor("Access/shop/deploy")) == 0 })
}

func anAccessTakesTheRightsOfDoingItByHand(c cluster) {
	c.team("bank")
	own := ownAccessYAML("bank", "mine", "outputs: [{name: mine}]")
	require.ErrorContains(c.t, c.applyAs("shop", own), "forbidden")
	c.allow("clerk", "bank", "get", "accesses.latchkey.dev")
	c.allow("clerk", "bank", "create", "accesses.latchkey.dev")
	c.apply(`{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: tokens, namespace: bank},
  rules: [{apiGroups: [""], resources: [serviceaccounts/token], verbs: [create], resourceNames: [deployer]}]}`)
	refusal := func(manifest, want string) {
		c.t.Helper()
		c.eventually(want, func() bool { return strings.Contains(fmt.Sprint(c.applyAs("clerk", manifest)), want) })
	}
	refusal(own, "you need the right to create serviceaccounts/token for deployer in namespace bank")
	c.kubectl("create", "rolebinding", "tokens", "-n", "bank", "--role=tokens", "--user=clerk")
	refusal(own, "you need the right to create secrets in namespace bank")
	c.allow("clerk", "bank", "create", "secrets")
	refusal(strings.Replace(own, "deployer", "default", 1), "serviceaccounts/token for default")
	refusal(own, "<nil>")
}

func mistakesGetASentence(c cluster) {
	c.team("typo")
	const output, duration, date = "outputs: [{name: a}], ", "write a positive duration, such as 90m", "write a date with a time and a zone"
	claims := func(text string) string { return "logins: [{issuer: github, claims: {" + text + "}}]" }
	for fields, want := range map[string]string{
		output + "ttl: 2 days":                       duration,
		output + "renewBefore: 0s":                   duration,
		output + "expiresAt: tomorrow":               date,
		output + "expiresAt: '2030-01-31'":           date,
		output + "expiresAt: '2030-02-30T00:00:00Z'": date,
		"ttl: 1h":                                "give outputs, logins, or both",
		claims(""):                               "at least 1",
		claims("id: '1', kubernetes.io: {a: b}"): "name a nested claim by its path",
		claims("id: '1', ref: null"):             "a claim's value is a string or a list of them",
		claims("id: [" + strings.Repeat("abcdefgh, ", 500) + "]"):                   "over 4 KiB together",
		"outputs: [{name: a, annotations: {a: " + strings.Repeat("x", 8192) + "}}]": "over 8 KiB together",
	} {
		err := c.Apply(c.t.Context(), ownAccessYAML("typo", "mistaken", fields))
		require.ErrorContains(c.t, err, want, "%.80s", fields)
		require.NotContains(c.t, err.Error(), `[0-9]`)
	}
	require.ErrorContains(c.t, c.Apply(c.t.Context(), accessYAML("mistaken", editApps, claims("id: '1'"), target("far", false))), "logins cannot have a target")
}

func grantingForAWhile(c cluster) {
	c.team("lab")
	file := filepath.Join(c.t.TempDir(), "visitor.kubeconfig")
	granted := func(name, length string) (*corev1.Secret, time.Time) {
		_, said, err := c.tryPlugin("", fmt.Sprintf("grant %s --role view -n lab --for %s --file %s --as=lab --timeout=%s", name, length, file, patience))
		require.NoError(c.t, err, said)
		end, err := time.Parse(time.RFC3339, regexp.MustCompile(`Access ends at (\S+),`).FindStringSubmatch(said)[1])
		require.NoError(c.t, err)
		content, err := os.ReadFile(file)
		require.NoError(c.t, err)
		return &corev1.Secret{Data: map[string][]byte{"kubeconfig": content}}, end
	}
	visitor, end := granted("visitor", "2d")
	require.True(c.t, c.can(visitor, "get pods"))
	require.False(c.t, c.can(visitor, "get secrets"))
	claims, err := satoken.ReadClaims(secret.New(c.bearer(visitor)))
	require.NoError(c.t, err)
	require.WithinDuration(c.t, time.Now().Add(48*time.Hour), end, patience)
	require.WithinRange(c.t, time.Unix(claims.ExpiresAt, 0), end, end.Add(patience))

	stamp := end.Format(time.RFC3339)
	require.Contains(c.t, c.kubectl("get", "access", "-n", "lab", "--as=lab"), stamp)
	require.Regexp(c.t, "Access ends: +"+stamp, c.plugin("describe access/visitor -n lab --as=lab"))
	require.Regexp(c.t, `Ready +- +(47h|2d) +(47h|2d) `, c.plugin("status -n lab --as=lab"))
	_, said, _ := c.tryPlugin("", "get access/visitor -n lab --as=lab")
	require.Contains(c.t, said, "Access ends at "+stamp)

	before := c.kubectl("get", "serviceaccounts,rolebindings,accesses", "-n", "lab", "-o=name")
	for flags, want := range map[string]string{
		"visitor --role view --for 1h":          "already exists",
		"other --role view --for 2days":         "is not a positive duration",
		"other --role veiw --for 1h":            "not found",
		"other --role cluster-admin --for 1h":   "attempting to grant RBAC permissions not currently held",
		"other --role view --for 366d":          "would stop working at",
		"other --role view --for 1h -f /none/a": "no such file",
	} {
		c.pluginFails("", "grant -n lab --as=lab --timeout="+patience.String()+" "+flags, want)
		require.Equal(c.t, before, c.kubectl("get", "serviceaccounts,rolebindings,accesses", "-n", "lab", "-o=name"), flags)
		c.eventually("its Secret to go", func() bool { return c.findSecret("lab", "grant-other") == nil })
	}

	// No token is made for under 10m, so it is the end that kills this one.
	brief, _ := granted("brief", "9m")
	c.kubectl("patch", "access/brief", "-n", "lab", "--type=merge", "-p", fmt.Sprintf(`{"spec": {"expiresAt": %q}}`, time.Now().Format(time.RFC3339)))
	c.awaitCurrent("Ended", "-n", "lab", "access/brief")
	c.awaitRefused(c.bearer(brief))
}
