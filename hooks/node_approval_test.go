package hooks

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509/pkix"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	certificatesv1 "k8s.io/api/certificates/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/cert"

	"github.com/latchkey-dev/latchkey/testing/harness"
)

type (
	csr     = certificatesv1.CertificateSigningRequest
	csrSpec = certificatesv1.CertificateSigningRequestSpec
)

func certificateRequest(t *testing.T, name, organization string, dnsNames ...string) []byte {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	request, err := cert.MakeCSR(key, &pkix.Name{CommonName: name, Organization: []string{organization}}, dnsNames, nil)
	require.NoError(t, err)
	return request
}

func kubeletRequest(t *testing.T, h *harness.Harness, name string) *csr {
	return &csr{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: certificatesv1.CertificateSigningRequestSpec{
		SignerName: certificatesv1.KubeAPIServerClientKubeletSignerName,
		Username:   "system:bootstrap:" + token(joinWorker(h))[:6],
		Groups:     []string{"system:bootstrappers:latchkey"},
		Usages:     []certificatesv1.KeyUsage{certificatesv1.UsageDigitalSignature, certificatesv1.UsageClientAuth},
		Request:    certificateRequest(t, "system:node:new", "system:nodes"),
	}}
}

func verdict(h *harness.Harness, name string) string {
	for _, condition := range harness.Find[csr](h, "", name).Status.Conditions {
		return string(condition.Type) + " " + condition.Reason
	}
	return "undecided"
}

func TestApproval(t *testing.T) {
	for _, tc := range []struct {
		name, settings string
		change         func(*csrSpec)
		want           string
	}{
		{name: "a new node", want: "Approved NewNode"},
		{name: "under Manual", settings: "nodeTokens: {approval: Manual}", want: "undecided"},
		{name: "under invalid settings", settings: "nodeTokens: {approval: Never}", want: "undecided"},
		{name: "an existing node", want: "Denied NodeExists", change: func(s *csrSpec) {
			s.Request = certificateRequest(t, "system:node:old", "system:nodes")
		}},
		{name: "another organization", want: "Denied NotAKubelet", change: func(s *csrSpec) {
			s.Request = certificateRequest(t, "system:node:new", "system:masters")
		}},
		{name: "an invalid node name", want: "Denied NotAKubelet", change: func(s *csrSpec) {
			s.Request = certificateRequest(t, "system:node:../old", "system:nodes")
		}},
		{name: "an alternative name", want: "Denied NotAKubelet", change: func(s *csrSpec) {
			s.Request = certificateRequest(t, "system:node:new", "system:nodes", "example.com")
		}},
		{name: "server usage", want: "Denied NotAKubelet", change: func(s *csrSpec) {
			s.Usages = append(s.Usages, certificatesv1.UsageServerAuth)
		}},
		{name: "another signer", want: "undecided", change: func(s *csrSpec) {
			s.SignerName = certificatesv1.KubeAPIServerClientSignerName
		}},
		{name: "someone else's token", want: "undecided", change: func(s *csrSpec) {
			s.Username = "system:bootstrap:abcdef"
		}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			h := nodes(t, worker(""), "{apiVersion: v1, kind: Node, metadata: {name: old}}").Run()
			request := kubeletRequest(t, h, "a")
			if tc.change != nil {
				tc.change(&request.Spec)
			}
			h.Put(request)
			require.Equal(t, tc.want, verdict(h.Use(NodeApproval).Settings(tc.settings).Run(), "a"))
		})
	}
}

func TestAnApprovalHoldsTheNameForTenMinutes(t *testing.T) {
	h := nodes(t, worker("")).Run().Use(NodeApproval)
	h.Put(kubeletRequest(t, h, "a"))
	h.Put(kubeletRequest(t, h, "b"))
	require.Equal(t, "Approved NewNode", verdict(h.Run(), "a"))
	require.Equal(t, "Denied NodeClaimed", verdict(h, "b"))

	h.Put(kubeletRequest(t, h, "c"))
	require.Equal(t, "Denied NodeClaimed", verdict(h.After(10*time.Minute-time.Second).Run(), "c"))
	h.Put(kubeletRequest(t, h, "d"))
	require.Equal(t, "Approved NewNode", verdict(h.After(time.Second).Run(), "d"))
}
