package hooks

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509/pkix"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	certificatesv1 "k8s.io/api/certificates/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/cert"

	"github.com/latchkey-dev/latchkey/internal/engine/record"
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
		Groups:     []string{"system:bootstrappers:latchkey", "system:bootstrappers:latchkey:worker"},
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
		{name: "under Always", settings: "nodeTokens: {approval: Always}", want: "undecided"},
		{name: "under the last good settings", settings: "nodeTokens: {approval: Never}", want: "Approved NewNode"},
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
			s.Username, s.Groups = "system:bootstrap:abcdef", []string{"system:bootstrappers"}
		}},
		{name: "someone else's token with Latchkey's group", want: "Denied TokenNotLive", change: func(s *csrSpec) {
			s.Username, s.Groups = "system:bootstrap:abcdef", s.Groups[:1]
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

func TestADenialsCureIsWholeAndSafeToPaste(t *testing.T) {
	for name, cure := range map[string]string{"a": "a", "$(b)": "'$(b)'", "--all": "-- --all"} {
		h := nodes(t, worker("")).Run().Use(NodeApproval)
		h.Put(kubeletRequest(t, h, name))
		h.Run().Apply("{apiVersion: v1, kind: Node, metadata: {name: new}}")
		h.Put(kubeletRequest(t, h, "again"))
		require.Contains(t, h.Run().Warnings("worker"), "`kubectl delete node new` and `kubectl delete csr "+cure+"`")
	}
}

// Only the approval hook runs, so each token still exists and logs in.
func TestATokenThatIsDueToBeRevokedGetsNoCertificate(t *testing.T) {
	for name, change := range map[string]func(*harness.Harness){
		"revoked":             func(h *harness.Harness) { h.Apply(worker("latchkey.dev/revoke: '1'")) },
		"suspended":           func(h *harness.Harness) { h.Apply(worker("latchkey.dev/suspend: 'true'")) },
		"opted out":           func(h *harness.Harness) { h.Apply(worker("latchkey.dev/node-token: 'false'")) },
		"given a shorter ttl": func(h *harness.Harness) { h.Apply(worker("latchkey.dev/ttl: 1h")) },
		"its group replaced":  func(h *harness.Harness) { h.Remove(worker("")); h.Apply(worker("")) },
		"its Secret deleted":  func(h *harness.Harness) { h.Delete(joinWorker(h)) },
		"its record deleted":  func(h *harness.Harness) { h.Delete(&h.Secrets(record.Type)[0]) },
		"disabled":            func(h *harness.Harness) { h.Settings("nodeTokens: {enabled: false, approval: Always}") },
		"revoked under Manual": func(h *harness.Harness) {
			h.Settings("nodeTokens: {approval: Manual}").Apply(worker("latchkey.dev/revoke: '1'"))
		},
	} {
		t.Run(name, func(t *testing.T) {
			h := nodes(t, worker("")).Run().Use(NodeApproval)
			held := token(joinWorker(h))
			h.Put(kubeletRequest(t, h, "a"))
			change(h)
			require.Equal(t, "Denied TokenNotLive", verdict(h.Run(), "a"))
			require.True(t, h.LogsIn(held))
			require.Contains(t, h.Warnings("worker"), "TokenNotLive: request a of token "+held[:6]+" was denied")
		})
	}
}

func TestATokenGetsCertificatesUntilItExpires(t *testing.T) {
	for age, want := range map[time.Duration]string{4*time.Hour - time.Second: "Approved NewNode", 4 * time.Hour: "Denied TokenNotLive"} {
		h := nodes(t, worker("")).Run()
		h.Put(kubeletRequest(t, h, "a"))
		h.After(age).Run()
		require.Equal(t, want, verdict(h.Use(NodeApproval).Run(), "a"))
	}
}

// flood makes requests for as many names with the group's token.
func flood(t *testing.T, h *harness.Harness, prefix string, count int) {
	for i := range count {
		request := kubeletRequest(t, h, fmt.Sprintf("%s%03d", prefix, i))
		request.Spec.Request = certificateRequest(t, "system:node:"+request.Name, "system:nodes")
		h.Put(request)
	}
}

func verdicts(h *harness.Harness) map[string]int {
	var list certificatesv1.CertificateSigningRequestList
	h.List(&list)
	counts := map[string]int{}
	for _, request := range list.Items {
		counts[verdict(h, request.Name)]++
	}
	return counts
}

func TestAFloodsExcessIsDeniedAndReportedOnceAndRevokesNothing(t *testing.T) {
	h := nodes(t, worker("")).Run().Use(NodeApproval)
	flood(t, h, "a", 200)
	require.Equal(t, map[string]int{"Approved NewNode": 200}, verdicts(h.Settle()))
	require.Empty(t, h.Warnings("worker"))

	flood(t, h, "b", 30)
	require.Equal(t, 30, verdicts(h.After(time.Minute - time.Second).Settle())["Denied TooManyRequests"])
	require.Regexp(t, `^TooManyRequests: requests of token \w+ were denied: .*\n$`, h.Warnings("worker"))

	flood(t, h, "c", 1)
	require.Equal(t, "Approved NewNode", verdict(h.After(time.Second).Run(), "c000"))
	require.True(t, h.Use(NodeTokens).Run().LogsIn(token(joinWorker(h))))
	require.Equal(t, "Created", why(joinWorker(h)))
}

func TestUnderManualOnlyAFloodsExcessIsDenied(t *testing.T) {
	h := nodes(t, worker("")).Settings("nodeTokens: {approval: Manual}").Run().Use(NodeApproval)
	flood(t, h, "a", 201)
	require.Equal(t, map[string]int{"undecided": 200, "Denied TooManyRequests": 1}, verdicts(h.Settle()))
	require.Equal(t, "Denied TooManyRequests", verdict(h, "a200"))
}

func TestAnotherTokenIsNotCountedWithAFlood(t *testing.T) {
	h := nodes(t, worker("")).Run()
	flood(t, h, "a", 250)
	h.Apply(worker("latchkey.dev/rotate: '1'"))
	flood(t, h.After(time.Second).Run(), "z", 1)
	require.Equal(t, "Approved NewNode", verdict(h.Use(NodeApproval).Settle(), "z000"))
}
