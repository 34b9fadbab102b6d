package main

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/gateway/exchange"
	"github.com/latchkey-dev/latchkey/internal/gateway/table"
	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/kube/secret"
	"github.com/latchkey-dev/latchkey/testing/controlplane"
	"github.com/latchkey-dev/latchkey/testing/issuer"
	"github.com/latchkey-dev/latchkey/testing/process"
	"github.com/latchkey-dev/latchkey/testing/tools"
)

const (
	loginAccesses = 1000
	// Each client makes this many requests in a round. The clients take turns, since the machine's speed drifts.
	loginsInARound, loginRounds = 2000, 5
)

// logins has every other access be a ClusterAccess, and spreads the rest over 50 namespaces. With clusterOnly all are.
func logins(clusterOnly bool) func(*bench) {
	return func(b *bench) {
		github, address := issuer.Start(), process.FreeAddress()
		defer github.Close()
		must(b.host.Configure(b.ctx, b.Plane, "latchkey",
			fmt.Sprintf("gateway: {enabled: true, url: 'https://%s', issuers: {github: %s}}", address, github.Setting("repository_id"))))
		gateway, err := b.StartGateway(b.ctx, filepath.Join(tools.Root(), "bin", "latchkey-gateway"), "latchkey", address)
		must(err)
		defer func() { _ = gateway.Stop(syscall.SIGTERM) }()

		entries, proofs := b.withLogins(clusterOnly), make([]string, loginAccesses)
		each(loginAccesses, func(i int) {
			proofs[i] = github.Token(gateway.URL, issuer.Claims{"sub": name(i), "repository_id": entries[i].Access.Name, "exp": time.Now().Add(time.Hour).Unix()})
		})
		asGateway, err := b.Holder(gateway.Token)
		must(err)
		clients := []func(int){
			func(i int) { b.mint(b.API, entries[i]) },
			func(i int) { b.mint(asGateway, entries[i]) },
			func(i int) { _, err := gateway.LogIn(b.ctx, proofs[i], entries[i].Access); must(err) },
		}
		took, before := make([]cost, len(clients)), gateway.CPU()
		for range loginRounds {
			for c, request := range clients {
				round := b.timed(func() { each(loginsInARound, func(i int) { request(i % loginAccesses) }) })
				took[c].wall, took[c].apiServer = took[c].wall+round.wall, took[c].apiServer+round.apiServer
			}
		}
		const total = loginsInARound * loginRounds
		rate := func(c cost) string {
			return fmt.Sprintf("%.0f/s, %.0f%% (API server: %s each)", total/c.wall.Seconds(), 100*ratio(took[0], c), (c.apiServer / total).Round(10*time.Microsecond))
		}
		report(map[bool]string{false: "1,000 accesses of both kinds", true: "1,000 ClusterAccesses"}[clusterOnly]+": the floor", "", "%s", rate(took[0]))
		report("  a bare client with the gateway's rights", "", "%s", rate(took[1]))
		report("  logins", "70%", "%s", rate(took[2]))
		report("  the gateway's CPU and peak memory", "under 64 MiB", "%s each, %d MiB", ((gateway.CPU() - before) / total).Round(10*time.Microsecond), gateway.PeakMiB())
		report("  the hooks' peak memory", "", "%d MiB", b.latchkey.PeakMiB())
		b.flood(gateway, github, func(i int) error { _, err := gateway.LogIn(b.ctx, proofs[i], entries[i].Access); return err })
		b.revokeLogins(gateway, entries[:20], proofs)
	}
}

// withLogins makes the accesses, and returns their entries once the last is Ready.
func (b *bench) withLogins(clusterOnly bool) (entries []table.Entry) {
	b.tenant("apps")
	each(50, func(i int) { b.tenant(name(i)) })
	each(loginAccesses, func(i int) {
		own, _ := json.Marshal(name(i))
		asked := []v1alpha1.Login{{Issuer: "github", Claims: map[string]apiextensionsv1.JSON{"repository_id": {Raw: own}}}}
		wide := newAccess(i)
		if wide.Spec.Outputs, wide.Spec.Logins = nil, asked; clusterOnly || i%2 == 0 {
			must(b.Create(b.ctx, wide))
			return
		}
		meta := metav1.ObjectMeta{Namespace: name(i / 2 % 50), Name: name(i)}
		must(b.Create(b.ctx, &v1alpha1.Access{ObjectMeta: meta, Spec: v1alpha1.AccessSpec{ServiceAccountName: "vm", Logins: asked}}))
	})
	unready := func(status v1alpha1.ClusterAccessStatus) bool { return status.Logins == nil || !status.Logins.Ready }
	for waiting := true; waiting; time.Sleep(3 * time.Second) {
		var wide v1alpha1.ClusterAccessList
		var own v1alpha1.AccessList
		must(b.List(b.ctx, &wide))
		must(b.List(b.ctx, &own))
		waiting = slices.ContainsFunc(wide.Items, func(a v1alpha1.ClusterAccess) bool { return unready(a.Status) }) ||
			slices.ContainsFunc(own.Items, func(a v1alpha1.Access) bool { return unready(a.Status) })
	}
	var stored corev1.ConfigMapList
	must(b.List(b.ctx, &stored, client.InNamespace("latchkey"), client.HasLabels{v1alpha1.LabelAccount}))
	entries = make([]table.Entry, len(stored.Items))
	for i, one := range stored.Items {
		must(json.Unmarshal([]byte(one.Data[table.KeyEntry]), &entries[i]))
	}
	return entries
}

// mint is the very request that the gateway makes.
func (b *bench) mint(api kube.API, entry table.Entry) {
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{
		ExpirationSeconds: new(int64(3600)),
		BoundObjectRef:    &authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: "Secret", Name: entry.Logins[0].Anchor, UID: entry.Logins[0].AnchorUID},
	}}
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: entry.Account.Namespace, Name: entry.Account.Name}}
	must(api.SubResource("token").Create(b.ctx, account, request))
}

// flood logs in beside one stranger, from the same address, who keeps opening connections and sends the proofs that cost the most on each.
func (b *bench) flood(gateway *controlplane.Gateway, github *issuer.Issuer, logIn func(int) error) {
	nested := `{"alg":"RS256","a":` + strings.Repeat("[", 5000) + strings.Repeat("]", 5000) + "}"
	forged := github.Token(gateway.URL, nil)
	noise := []string{forged[:len(forged)-4] + "AAAA", base64.RawURLEncoding.EncodeToString([]byte(nested)) + ".e30.AAAA"}
	var flooding sync.WaitGroup
	var sent atomic.Int32
	ctx, stop := context.WithCancel(b.ctx)
	for range 8 {
		flooding.Go(func() {
			for ctx.Err() == nil {
				stranger := *gateway
				stranger.Client = &http.Client{Transport: gateway.Client.Transport.(*http.Transport).Clone()}
				_, _ = stranger.LogIn(ctx, noise[sent.Add(1)%2], exchange.Access{Name: "any"})
			}
		})
	}
	failed := 0
	waits := latencies(func(i int) {
		if logIn(i) != nil {
			failed++
		}
	})
	stop()
	flooding.Wait()
	report("  100 logins beside a flood", "none fails", "%d failed, %s, beside %d connections, %d MiB", failed, waits, sent.Load(), gateway.PeakMiB())
}

// revokeLogins ends each access in one of five ways, and times that until a token which is in constant use fails.
func (b *bench) revokeLogins(gateway *controlplane.Gateway, entries []table.Entry, proofs []string) {
	waits := make([]time.Duration, len(entries))
	each(len(entries), func(i int) {
		answer, err := gateway.LogIn(b.ctx, proofs[i], entries[i].Access)
		must(err)
		must(b.Login(b.ctx, secret.New(answer.AccessToken)))
		asked := b.endLogins(entries[i].Access, i)
		for b.Login(b.ctx, secret.New(answer.AccessToken)) == nil {
			time.Sleep(100 * time.Millisecond)
		}
		waits[i] = time.Since(asked)
	})
	report("  from an end to the token's refusal", "within 15s", "worst %.1fs of %d", slices.Max(waits).Seconds(), len(waits))
}

// endLogins returns the moment from which the access's tokens should fail.
func (b *bench) endLogins(access exchange.Access, way int) time.Time {
	object, now := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Namespace: access.Namespace, Name: access.Name}}, time.Now()
	object.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(map[bool]string{true: "ClusterAccess", false: "Access"}[access.Namespace == ""]))
	end := now.Add(8 * time.Second).Truncate(time.Second)
	patch := []string{
		`{"metadata": {"annotations": {"latchkey.dev/revoke": "1"}}}`,
		`{"metadata": {"annotations": {"latchkey.dev/suspend": "true"}}}`,
		`{"spec": {"logins": [{"issuer": "github", "claims": {"repository_id": "another"}}]}}`,
		fmt.Sprintf(`{"spec": {"expiresAt": %q}}`, end.Format(time.RFC3339)),
		"",
	}[way%5]
	if patch == "" {
		must(b.Delete(b.ctx, object))
		return now
	}
	must(b.Patch(b.ctx, object, client.RawPatch(types.MergePatchType, []byte(patch))))
	if way%5 == 3 {
		return end
	}
	return now
}
