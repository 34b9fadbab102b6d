package e2e

import (
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"strings"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/testing/pki"
	"github.com/latchkey-dev/latchkey/testing/wire"
)

// standIn is a server on loopback that is not the target, and counts the requests that reach it.
type standIn struct {
	*httptest.Server
	requests atomic.Int32
}

func (c cluster) standIn(certificate pki.Authority, handler http.HandlerFunc) *standIn {
	c.t.Helper()
	pair, err := tls.X509KeyPair(certificate.Cert, certificate.Key)
	require.NoError(c.t, err)
	s := &standIn{}
	s.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.requests.Add(1)
		w.Header().Set("Content-Type", "application/json")
		handler(w, r)
	}))
	s.TLS, s.Config.ErrorLog = &tls.Config{Certificates: []tls.Certificate{pair}}, log.New(io.Discard, "", 0)
	s.StartTLS()
	c.t.Cleanup(s.Close)
	return s
}

// stranger is a standIn with a CA of its own, which it returns too.
func (c cluster) stranger(handler http.HandlerFunc) (*standIn, []byte) {
	c.t.Helper()
	authority, err := pki.NewAuthority("stranger")
	require.NoError(c.t, err)
	certificate, err := authority.Sign("stranger")
	require.NoError(c.t, err)
	return c.standIn(certificate, handler), authority.Cert
}

// posingAs answers every request with the cluster's kube-system, whose UID is no secret.
func (c cluster) posingAs() http.HandlerFunc {
	system := c.kubectl("get", "namespace", "kube-system", "-o=json")
	return func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, system) }
}

// forwardAs passes requests on to the cluster, with any credential that config has.
func (c cluster) forwardAs(config *rest.Config) http.HandlerFunc {
	c.t.Helper()
	transport, err := rest.TransportFor(config)
	require.NoError(c.t, err)
	forward := &httputil.ReverseProxy{Transport: transport, Rewrite: func(r *httputil.ProxyRequest) {
		r.Out.URL.Scheme, r.Out.URL.Host = "https", strings.TrimPrefix(c.URL(), "https://")
	}}
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Del("Content-Type")
		forward.ServeHTTP(w, r)
	}
}

const rancherPath, rancherToken = "/k8s/clusters/c-edge", "kubeconfig-u-admin:0123456789"

// rancher is a proxy that passes requests with its own token on as an admin's. Rancher answers any other
// with 401 and a body that is no Status, or takes it for a caller without a token and forbids that.
func (c cluster) rancher(refusal int) (url string, ca []byte) {
	c.t.Helper()
	forward := c.forwardAs(c.Config)
	proxy, ca := c.stranger(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") == "Bearer "+rancherToken {
			r.Header.Del("Authorization")
			r.URL.Path = strings.TrimPrefix(r.URL.Path, rancherPath)
			forward(w, r)
			return
		}
		if w.WriteHeader(refusal); refusal == http.StatusUnauthorized {
			fmt.Fprint(w, `{"type": "error", "status": "401", "message": "must authenticate"}`)
			return
		}
		fmt.Fprint(w, `{"apiVersion": "v1", "kind": "Status", "status": "Failure", "reason": "Forbidden", "code": 403,
			"message": "clusters.management.cattle.io \"c-edge\" is forbidden: User \"system:unauthenticated\" cannot get resource \"clusters\""}`)
	})
	return proxy.URL + rancherPath, ca
}

func (c cluster) wire() *wire.Wire {
	c.t.Helper()
	w, err := wire.To(c.t.Context(), c.URL())
	require.NoError(c.t, err)
	return w
}

// slowWebhook holds up every write of what is made for one access.
func (c cluster) slowWebhook(name string, delay time.Duration) {
	c.t.Helper()
	webhook, ca := c.stranger(func(w http.ResponseWriter, r *http.Request) {
		review, _ := io.ReadAll(r.Body)
		time.Sleep(delay)
		fmt.Fprintf(w, `{"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": {"allowed": true, "uid": %s}}`,
			gjson.GetBytes(review, "request.uid").Raw)
	})
	c.apply(`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: %s}, webhooks: [{
  name: slow.example.com, sideEffects: None, admissionReviewVersions: [v1], failurePolicy: Ignore, clientConfig: {url: %q, caBundle: %s},
  rules: [{apiGroups: ["*"], apiVersions: ["*"], resources: ["*"], operations: [CREATE, UPDATE]}],
  matchConditions: [{name: own, expression: "object.metadata.?annotations[?'latchkey.dev/source'].orValue('') == 'ClusterAccess/%[1]s'"}]}]}`,
		name, webhook.URL, base64.StdEncoding.EncodeToString(ca))
	c.eventually("the webhook", func() bool {
		probe := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "probe"}}
		record.Source{Kind: "ClusterAccess", Name: name}.Mark(&probe.ObjectMeta)
		return c.Create(c.t.Context(), probe, client.DryRunAll) == nil && webhook.requests.Load() > 0
	})
}

// demandLabel refuses the namespaces whose names start with a prefix, unless they have the label team.
func (c cluster) demandLabel(prefix string) {
	c.t.Helper()
	c.apply(`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: team}, spec: {
  matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], resources: [namespaces], operations: [CREATE]}]},
  validations: [{expression: "!object.metadata.name.startsWith('%s') || has(object.metadata.labels.team)", message: "name a team"}]}}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: team},
  spec: {policyName: team, validationActions: [Deny]}}`, prefix)
	c.eventually("the policy", func() bool {
		return c.Create(c.t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: prefix + "x"}}, client.DryRunAll) != nil
	})
}
