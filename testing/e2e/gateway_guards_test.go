package e2e

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/stretchr/testify/require"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/gateway/exchange"
	"github.com/latchkey-dev/latchkey/internal/gateway/table"
	"github.com/latchkey-dev/latchkey/testing/issuer"
)

func refusals(d door) {
	access, stranger := exchange.Access{Name: "guarded"}, issuer.Start()
	defer stranger.Close()
	d.access("guarded", editApps, "outputs: []", fromMain)
	d.logIn(access, d.job(nil))

	proofs := d.github.Forgeries(d.gateway.URL, issuer.Claims{"repository_id": "4711", "ref": "refs/heads/main"}, stranger)
	proofs["another repository"] = d.job(issuer.Claims{"repository_id": "47110"})
	proofs["another branch"] = d.job(issuer.Claims{"ref": "refs/heads/main2"})
	proofs["a claim that is a number"] = d.job(issuer.Claims{"repository_id": 4711})
	proofs["a claim that is a list"] = d.job(issuer.Claims{"repository_id": []string{"4711"}})
	for why, proof := range proofs {
		d.refuses(access, proof, why)
	}
	require.Contains(d.t, d.gatewayLog(), `the claim ref is \"refs/heads/main2\", and a login wants refs/heads/main`)
	d.refuses(exchange.Access{Name: "absent"}, d.job(nil), "an access that does not exist")

	d.awaitCurrent("NotAdmitted", "clusteraccess/early")
	d.refuses(exchange.Access{Name: "early"}, d.job(nil), "an access that is not admitted")
	require.Contains(d.t, d.plugin("admit clusteraccess/early"), `issuer "github", with "ref": "refs/heads/main"`)
	d.logIn(exchange.Access{Name: "early"}, d.job(nil))
}

func (c cluster) entry(access exchange.Access) (entry table.Entry, stored *corev1.ConfigMap) {
	stored = &corev1.ConfigMap{}
	require.NoError(c.t, c.Get(c.t.Context(), client.ObjectKey{Namespace: home, Name: table.EntryName(access)}, stored))
	require.NoError(c.t, json.Unmarshal([]byte(stored.Data[table.KeyEntry]), &entry))
	return entry, stored
}

// forgedByATenant copies all that Latchkey keeps for a login to where the tenant can write, with a stranger's claims in it.
func forgedByATenant(d door) {
	access, strangers := exchange.Access{Namespace: "forger", Name: "deploy"}, d.job(issuer.Claims{"repository_id": "666"})
	d.team("forger")
	d.ownAccess("forger", "deploy", fromMain)
	first := d.logIn(access, d.job(nil))
	entry, stored := d.entry(access)
	ledger := d.secret(home, record.LedgerName("namespaced-access", record.Source{Kind: "Access", Namespace: "forger", Name: "deploy"}))
	for _, original := range []client.Object{stored, ledger} {
		kinds, _, _ := d.Scheme().ObjectKinds(original)
		original.GetObjectKind().SetGroupVersionKind(kinds[0])
		original.SetNamespace("forger")
		original.SetResourceVersion("")
		original.SetUID("")
		text, err := json.Marshal(original)
		require.NoError(d.t, err)
		require.NoError(d.t, d.applyAs("forger", strings.ReplaceAll(string(text), "4711", "666")))
	}
	const status = `{"status": {"account": "system:serviceaccount:kube-system:default", "logins": {"ready": true, "revokedAt": null}}}`
	_, err := d.Kubectl(d.t.Context(), "", "patch", "access/deploy", "-n", "forger", "--subresource=status", "--type=merge", "-p", status, "--as=forger")
	require.ErrorContains(d.t, err, "forbidden")
	// Some clusters give tenants every verb on everything.
	d.kubectl("patch", "access/deploy", "-n", "forger", "--subresource=status", "--type=merge", "-p", status)
	d.kubectl("wait", "access/deploy", "-n", "forger", "--for=jsonpath={.status.account}=system:serviceaccount:forger:deployer", "--timeout="+patience.String())
	d.refuses(access, strangers, "the forged claims")

	// Nor does a hold on the anchor keep its tokens alive.
	d.kubectl("patch", "secret", entry.Logins[0].Anchor, "-n", "forger", "--as=forger", "--type=merge",
		"-p", `{"metadata": {"finalizers": ["example.com/hold"], "labels": null, "annotations": null}}`)
	d.annotate("access/deploy", "-n", "forger", "latchkey.dev/revoke=1")
	d.awaitRefused(first.AccessToken)
	require.Nil(d.t, d.findSecret("forger", entry.Logins[0].Anchor))
}

func theGatewayIsConfined(d door) {
	ctx := d.t.Context()
	d.team("confined")
	d.ownAccess("confined", "deploy", fromMain, "outputs: [{name: deploy}]")
	d.ownAccess("confined", "second", fromMain)
	d.apply("%s", strings.Replace(ownAccessYAML("confined", "other-account", fromMain), "deployer", "default", 1))
	d.awaitReady("access/other-account", "-n", "confined")
	d.readyAccess("confined", editApps, fromMain)
	d.readyAccess("no-logins", editApps)
	gateway, err := d.Holder(d.gateway.Token)
	require.NoError(d.t, err)

	var secrets corev1.SecretList
	require.NoError(d.t, d.List(ctx, &secrets))
	for _, stored := range secrets.Items {
		err := gateway.Get(ctx, client.ObjectKeyFromObject(&stored), &corev1.Secret{})
		require.Equal(d.t, stored.Name != "latchkey-gateway-tls", apierrors.IsForbidden(err), "%s: %v", stored.Name, err)
	}
	own := metav1.ObjectMeta{Namespace: home, Name: "planted"}
	for what, err := range map[string]error{
		"list Secrets":     gateway.List(ctx, &corev1.SecretList{}, client.InNamespace(home)),
		"create a Secret":  gateway.Create(ctx, &corev1.Secret{ObjectMeta: own}),
		"add to its table": gateway.Create(ctx, &corev1.ConfigMap{ObjectMeta: own}),
		"write any other part of a status": gateway.Status().Patch(ctx, &v1alpha1.ClusterAccess{ObjectMeta: metav1.ObjectMeta{Name: "confined"}},
			client.RawPatch(types.MergePatchType, []byte(`{"status": {"target": {"renewer": {}}}}`))),
		"remove a part of a status": gateway.Status().Patch(ctx, &v1alpha1.ClusterAccess{ObjectMeta: metav1.ObjectMeta{Name: "confined"}},
			client.RawPatch(types.MergePatchType, []byte(`{"status": {"conditions": null}}`))),
	} {
		require.True(d.t, apierrors.IsForbidden(err), "%s: %v", what, err)
	}

	neighbour, _ := d.entry(exchange.Access{Namespace: "confined", Name: "other-account"})
	noLogins := strings.Split(d.accessStatus("no-logins").Account, ":")[3]
	for access, others := range map[exchange.Access]string{{Namespace: "confined", Name: "deploy"}: "default", {Name: "confined"}: noLogins} {
		entry, _ := d.entry(access)
		type spec = authenticationv1.TokenRequestSpec
		mint := func(account string, change func(*spec)) error {
			request := &authenticationv1.TokenRequest{Spec: spec{ExpirationSeconds: new(int64(3600)), BoundObjectRef: &authenticationv1.BoundObjectReference{
				APIVersion: "v1", Kind: "Secret", Name: entry.Logins[0].Anchor, UID: entry.Logins[0].AnchorUID,
			}}}
			change(&request.Spec)
			return gateway.SubResource("token").Create(ctx, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: entry.Account.Namespace, Name: account}}, request)
		}
		require.NoError(d.t, mint(entry.Account.Name, func(*spec) {}))
		require.True(d.t, apierrors.IsForbidden(mint(others, func(*spec) {})), "another account of %s", access)

		changes := map[string]func(*spec){
			"longer":            func(s *spec) { *s.ExpirationSeconds++ },
			"another audience":  func(s *spec) { s.Audiences = []string{"vault"} },
			"one audience more": func(s *spec) { s.Audiences = []string{"https://kubernetes.default.svc", d.gateway.URL} },
			"unbound":           func(s *spec) { s.BoundObjectRef = nil },
			"bound by name":     func(s *spec) { s.BoundObjectRef.UID = "" },
			"bound to a pod":    func(s *spec) { s.BoundObjectRef.Kind = "Pod" },
			"bound to the anchor of another account": func(s *spec) {
				s.BoundObjectRef.Name, s.BoundObjectRef.UID = neighbour.Logins[0].Anchor, neighbour.Logins[0].AnchorUID
			},
		}
		for _, stored := range secrets.Items {
			if stored.Namespace == entry.Account.Namespace && !strings.HasPrefix(stored.Name, table.AnchorPrefix) {
				changes[fmt.Sprint("bound to ", stored.Name)] = func(s *spec) { s.BoundObjectRef.Name, s.BoundObjectRef.UID = stored.Name, stored.UID }
			}
		}
		for what, change := range changes {
			require.ErrorContains(d.t, mint(entry.Account.Name, change), "tokenrequest.latchkey.dev", "%s: %s", access, what)
		}
		// The policy lets this through, and the API server sees that the UID is not that Secret's.
		require.Error(d.t, mint(entry.Account.Name, func(s *spec) { s.BoundObjectRef.Name = "deploy" }))
	}
}
