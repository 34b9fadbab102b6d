package harness

import (
	"cmp"
	"crypto/rand"
	"slices"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"github.com/stretchr/testify/require"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/latchkey-dev/latchkey/internal/capability"
	"github.com/latchkey-dev/latchkey/internal/issuer/satoken"
	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/kube/secret"
)

// APIAudience is the fake API server's own audience.
const APIAudience = "kubernetes"

func (c *Cluster) mint(account client.Object, request *authenticationv1.TokenRequest) error {
	if err := c.store.Get(c.t.Context(), client.ObjectKeyFromObject(account), account); err != nil {
		return err
	}
	ttl := time.Duration(*request.Spec.ExpirationSeconds) * time.Second
	if len(request.Spec.Audiences) == 0 {
		request.Spec.Audiences = []string{APIAudience}
	}
	claims := satoken.Claims{Audiences: request.Spec.Audiences, IssuedAt: c.now.Unix(), ExpiresAt: c.now.Add(min(ttl, cmp.Or(c.MaxTokenTTL, ttl))).Unix()}
	claims.Kubernetes.Namespace = account.GetNamespace()
	claims.Kubernetes.Account = satoken.Object{Name: account.GetName(), UID: account.GetUID()}
	if bound := request.Spec.BoundObjectRef; bound != nil {
		claims.Kubernetes.Secret = satoken.Object{Name: bound.Name, UID: bound.UID}
	}
	// The fake server checks no signature. A new key makes each token differ from the last.
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.HS256, Key: []byte(rand.Text() + rand.Text())}, nil)
	if err != nil {
		return err
	}
	request.Status.Token, err = jwt.Signed(signer).Claims(claims).Serialize()
	return err
}

// Accepts reports whether a ServiceAccount token would pass a review for an audience now.
func (c *Cluster) Accepts(token, audience string) bool {
	claims, err := satoken.ReadClaims(secret.New(token))
	exists := func(into client.Object, claimed satoken.Object) bool {
		key := client.ObjectKey{Namespace: claims.Kubernetes.Namespace, Name: claimed.Name}
		return c.store.Get(c.t.Context(), key, into) == nil && into.GetUID() == claimed.UID
	}
	return err == nil && c.now.Unix() < claims.ExpiresAt && slices.Contains(claims.Audiences, audience) &&
		exists(&corev1.ServiceAccount{}, claims.Kubernetes.Account) && exists(&corev1.Secret{}, claims.Kubernetes.Secret)
}

// LogsIn reports whether the fake API server would accept a token now.
func (c *Cluster) LogsIn(token string) bool {
	id, private, _ := strings.Cut(token, ".")
	stored, _ := kube.Find[corev1.Secret](c.t.Context(), c.store, "kube-system", "bootstrap-token-"+id)
	if stored == nil {
		return c.Accepts(token, APIAudience)
	}
	expiresAt, err := time.Parse(time.RFC3339, string(stored.Data["expiration"]))
	return err == nil && c.now.Before(expiresAt) && string(stored.Data["token-secret"]) == private
}

// Works tries a token as the plugin does one of this capability's.
func (h *Harness) Works(d capability.Descriptor, token string) bool {
	h.t.Helper()
	works, err := d.Try(h.t.Context(), capability.Cluster{API: h.api(), Home: h.Platform.Namespace}, secret.New(token))
	require.NoError(h.t, err)
	return works
}
