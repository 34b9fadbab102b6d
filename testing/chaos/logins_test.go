package chaos

import (
	"context"
	"encoding/json"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/latchkey-dev/latchkey/internal/gateway/table"
)

// No gateway runs, so nothing is fetched from this issuer.
const withLogins = "gateway: {enabled: true, url: 'https://gateway.invalid', issuers: {ci: {url: 'https://issuer.invalid', identifiedBy: [sub]}}}"

// logIn takes one token for each anchor in the table, as a gateway would give it out.
func (c *checker) logIn(ctx context.Context) {
	var stored corev1.ConfigMapList
	_ = c.api.List(ctx, &stored, client.InNamespace("latchkey"), client.HasLabels{"latchkey.dev/account"})
	for _, one := range stored.Items {
		var entry table.Entry
		if err := json.Unmarshal([]byte(one.Data[table.KeyEntry]), &entry); err != nil {
			c.violate("the entry %s cannot be read", one.Name)
		}
		for _, login := range entry.Logins {
			request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{
				BoundObjectRef: &authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: "Secret", Name: login.Anchor, UID: login.AnchorUID},
			}}
			account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: entry.Account.Namespace, Name: entry.Account.Name}}
			if key := string(login.AnchorUID); c.tokens[key] == nil && c.api.SubResource("token").Create(ctx, account, request) == nil {
				c.tokens[key] = &held{
					source: entry.Access.Name, audience: request.Spec.Audiences[0], token: request.Status.Token,
					expiresAt: time.Now().Add(time.Hour), unsure: c.revoking[entry.Access.Name],
				}
			}
		}
	}
}

// loginAmiss is empty once a source has a token from a login that works, and is not being revoked.
func (c *checker) loginAmiss(ctx context.Context, source string) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.logIn(ctx)
	for key, h := range c.tokens {
		if key == h.token || h.source != source || h.doomed {
			continue
		}
		if works, _ := c.valid(ctx, h); works {
			return ""
		}
	}
	return source + " cannot be logged in to"
}

// doomLogins is doom for the tokens of a source's logins alone.
func (c *checker) doomLogins(source string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.revoking[source] = true
	for key, h := range c.tokens {
		h.doomed = h.doomed || (key != h.token && h.source == source)
	}
}
