package main

import (
	"fmt"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/latchkey-dev/latchkey/internal/capability/builtin"
	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/kube/secret"
)

// bare is a client that makes a credential's objects, and watches and decides nothing.
type bare struct {
	*bench
	api       kube.API
	namespace string
	// thorough adds the requests that Latchkey's promises take.
	thorough bool
}

// floors times 1,000 credentials twice: with the fewest requests as an
// administrator, and with all of Latchkey's requests, as its kind of user.
func (b *bench) floors(what string, makeOne func(bare, int)) (floor cost) {
	b.tenant("floor")
	b.tenant("thorough")
	_, err := b.Kubectl(b.ctx, "", "create", "clusterrolebinding", "thorough", "--clusterrole=cluster-admin", "--serviceaccount=thorough:vm")
	must(err)
	config := rest.AnonymousClientConfig(b.Config)
	config.BearerToken, err = b.Kubectl(b.ctx, "", "create", "token", "vm", "-n", "thorough")
	must(err)
	asAccount, err := kube.Connect(config, builtin.List.Kinds()...)
	must(err)

	timed := func(client bare) cost { return b.timed(func() { each(1000, func(i int) { makeOne(client, i) }) }) }
	floor = timed(bare{b, b.API, "floor", false})
	report("1,000 "+what+": the floor", "", "%s", floor)
	thorough := timed(bare{b, asAccount, "thorough", true})
	report("  a bare client with Latchkey's requests", "", "%s, %.2fx", thorough, ratio(thorough, floor))
	return floor
}

func (c bare) create(name string, data map[string]string) *corev1.Secret {
	created := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: c.namespace, Name: name}, StringData: data}
	must(c.api.Create(c.ctx, created))
	return created
}

// commit is the write that stores a fingerprint.
func (c bare) commit(record *corev1.Secret) {
	if c.thorough {
		_, err := kube.Save(c.ctx, c.api, c.namespace, record, func(next *corev1.Secret) error {
			next.Annotations = map[string]string{"state": strings.Repeat("x", 900)}
			return nil
		})
		must(err)
	}
}

func (c bare) workloadToken(i int) {
	record := c.create("record-"+name(i), nil)
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{
		Audiences:      []string{"istio-ca"},
		BoundObjectRef: &authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: "Secret", Name: record.Name, UID: record.UID},
	}}
	must(c.api.SubResource("token").Create(c.ctx, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: c.namespace, Name: "vm"}}, request))
	c.create(name(i), map[string]string{"token": request.Status.Token, "istio-token": request.Status.Token})
	c.commit(record)
}

func (c bare) nodeToken(i int) {
	record := c.create("record-"+name(i), nil)
	id, private := fmt.Sprintf("%.1s%05d", c.namespace, i), "0123456789abcdef"
	must(c.api.Create(c.ctx, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: "kube-system", Name: "bootstrap-token-" + id}, Type: corev1.SecretTypeBootstrapToken,
		StringData: map[string]string{"token-id": id, "token-secret": private, "usage-bootstrap-authentication": "true"},
	}))
	if c.thorough {
		// Only the request's cost counts here, and a token that is too new is refused.
		_ = c.api.Login(c.ctx, secret.New(id+"."+private))
	}
	c.create(name(i), map[string]string{"files": strings.Repeat("x", 3500)})
	c.commit(record)
}
