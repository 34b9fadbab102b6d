package hooks

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/latchkey-dev/latchkey/internal/gateway/table"
	"github.com/latchkey-dev/latchkey/internal/settings/duration"
	"github.com/latchkey-dev/latchkey/testing/harness"
)

// allowing is the gateway's policy as Helm has rendered it.
func allowing(seconds int, audiences string) string {
	return fmt.Sprintf(`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: %s,
  annotations: {latchkey.dev/allows: '{"ttlSeconds": %d, "audiences": [%s]}'}}}`, tokenPolicy, seconds, audiences)
}

func gateway(t *testing.T) *harness.Harness {
	return harness.New(t, Gateway, rootCA(testCA()), endpoints, allowing(3600, `"kubernetes"`),
		"{apiVersion: v1, kind: ServiceAccount, metadata: {name: latchkey-gateway, namespace: latchkey}}").Settings(withGitHub)
}

func publication(h *harness.Harness) map[string]string {
	return harness.Find[corev1.ConfigMap](h, "latchkey", "latchkey-gateway").Data
}

func gatewayConfig(t *testing.T, h *harness.Harness) (config table.Config) {
	require.NoError(t, json.Unmarshal([]byte(publication(h)["config"]), &config))
	return config
}

// served is the serving certificate, which a client that has pinned this CA must accept for a host after this long.
func served(t *testing.T, h *harness.Harness, pinned, host string, after time.Duration) *x509.Certificate {
	t.Helper()
	stored, roots := h.Secret("latchkey", "latchkey-gateway-tls"), x509.NewCertPool()
	pair, err := tls.X509KeyPair(stored.Data["tls.crt"], stored.Data["tls.key"])
	require.NoError(t, err)
	require.True(t, roots.AppendCertsFromPEM([]byte(pinned)))
	_, err = pair.Leaf.Verify(x509.VerifyOptions{DNSName: host, Roots: roots, CurrentTime: harness.Start.Add(after)})
	require.NoError(t, err)
	return pair.Leaf
}

func TestTheGatewayGetsNothingUntilItIsEnabled(t *testing.T) {
	h := gateway(t).Settings("")
	require.Empty(t, h.Run().Writes)
	require.JSONEq(t, `{"enabled": false, "ttlSeconds": 0, "audiences": [], "certificateSecret": "", "pod": {}}`,
		h.Use(Discovery).Run().Value("latchkey.internal.gateway"))
}

func TestTheGatewayAsksForNoMoreThanItsPolicyAllows(t *testing.T) {
	h := gateway(t)
	h.Apply(allowing(3600, ""))
	require.NotContains(t, publication(h.Settle()), "config")
	require.Equal(t, `["kubernetes"]`, h.Use(Discovery).Run().Value("latchkey.internal.gateway.audiences"))

	h.Apply(allowing(3600, `"kubernetes"`))
	longer := strings.Replace(withGitHub, "enabled: true", "enabled: true, ttl: 2h", 1)
	config := gatewayConfig(t, h.Settings(longer).Use(Gateway).Settle())
	require.Equal(t, table.Config{
		URL: "https://gateway.test", TTL: time.Hour, CertificateSecret: "latchkey-gateway-tls", Server: "https://192.0.2.1:6443", CA: []byte(testCA()),
		Issuers: map[string]table.Issuer{"github": {URL: "https://issuer.test", IdentifiedBy: []string{"repository_id"}}},
	}, config)
	h.Apply(allowing(7200, `"kubernetes"`))
	require.Equal(t, 2*time.Hour, gatewayConfig(t, h.Settle()).TTL)
}

func TestTheServingCertificateChangesAndTheCADoesNot(t *testing.T) {
	h := gateway(t).Settle()
	pinned := publication(h)["ca.crt"]
	first := served(t, h, pinned, "gateway.test", 0)
	served(t, h, pinned, "latchkey-gateway.latchkey.svc", 0)

	const half = 45 * duration.Day
	require.Empty(t, h.After(half-time.Second).Run().Writes)
	require.NotEqual(t, first.PublicKey, served(t, h.After(time.Second).Settle(), pinned, "gateway.test", 3*half-time.Second).PublicKey)

	h.Delete(h.Secret("latchkey", "latchkey-gateway-tls"))
	served(t, h.Settle(), pinned, "gateway.test", half)

	damaged := h.Secret("latchkey", "latchkey-gateway-tls")
	damaged.Data["tls.key"] = nil
	h.Put(damaged)
	served(t, h.Settings(withGitHub+"\nverifyInterval: 10s").Run(), pinned, "gateway.test", half)

	require.Equal(t, map[string]string{"ca.crt": pinned}, publication(h.Settings("").Settle()))
	served(t, h.Settings(strings.Replace(withGitHub, "gateway.test", "192.0.2.7:8443", 1)).Settle(), pinned, "192.0.2.7", half)
	require.Equal(t, pinned, publication(h)["ca.crt"])
}

func TestALostCAIsReplacedOnlyOnceTheCertificateIsDue(t *testing.T) {
	h := gateway(t).Settle()
	pinned := publication(h)["ca.crt"]
	h.Delete(h.Secret("latchkey", "latchkey-gateway-ca"))
	require.Equal(t, pinned, publication(h.After(44 * duration.Day).Settle())["ca.crt"])
	require.Contains(t, h.Warnings("addon-operator"), "GatewayCALost: Secret latchkey-gateway-ca has no usable CA: restore it")

	next := publication(h.After(duration.Day).Settle())["ca.crt"]
	require.NotEqual(t, pinned, next)
	served(t, h, next, "gateway.test", 45*duration.Day)
}

func TestAGivenCertificateOrAForeignSecretIsLeftAlone(t *testing.T) {
	h := gateway(t).Settings(strings.Replace(withGitHub, "enabled: true", "enabled: true, certificateSecret: public", 1)).Settle()
	require.Equal(t, "public", gatewayConfig(t, h).CertificateSecret)
	require.NotContains(t, publication(h), "ca.crt")
	require.Empty(t, h.Secrets(corev1.SecretTypeTLS))

	h.Apply("{apiVersion: v1, kind: Secret, metadata: {name: latchkey-gateway-tls, namespace: latchkey}}")
	require.Empty(t, h.Settings(withGitHub).Settle().Secret("latchkey", "latchkey-gateway-tls").Data)
	require.Contains(t, h.Warnings("addon-operator"), "SecretConflict")
}

func TestTheGatewaysPodsFollowLatchkeysOwnAndTakeNoSecretOfTheirs(t *testing.T) {
	h := gateway(t).Use(Discovery)
	h.Apply(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: latchkey, namespace: latchkey, uid: first}, spec: {template: {spec: {
  nodeSelector: {pool: system}, containers: [{name: sidecar, image: other}, {name: latchkey, image: "mirror/latchkey:v1", env: [{name: A, value: hidden}]}]}}}}`)
	require.JSONEq(t, `{"owner": "first", "image": "mirror/latchkey:v1", "nodeSelector": {"pool": "system"}}`, h.Run().Value("latchkey.internal.gateway.pod"))
}

func TestAGaugeSaysWhetherAGatewayIsToBeExpected(t *testing.T) {
	h := installed(t)
	require.Equal(t, map[string]float64{"": 0}, h.Run().Gauge("latchkey_gateway_enabled"))
	require.Equal(t, map[string]float64{"": 1}, h.Settings(withGitHub).Run().Gauge("latchkey_gateway_enabled"))
}
