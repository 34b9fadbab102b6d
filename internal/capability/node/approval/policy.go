package approval

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509/pkix"

	certificatesv1 "k8s.io/api/certificates/v1"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/latchkey-dev/latchkey/internal/engine/admission"
	"github.com/latchkey-dev/latchkey/internal/kube/platform"
)

// Guarded is the policy that holds a join token to the kubelet client signer, and keeps other approvers off its requests.
var Guarded = admission.Guarded{Kind: Kind.Kind, BuiltIn: true, Probe: probe}

// probe has a real request in it, because the API server checks that before admission.
func probe(platform.Platform) (client.Object, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	request, err := cert.MakeCSR(key, &pkix.Name{CommonName: "probe"}, nil, nil)
	return &CSR{Spec: certificatesv1.CertificateSigningRequestSpec{
		SignerName: "latchkey.dev/none", Request: request, Usages: []certificatesv1.KeyUsage{certificatesv1.UsageClientAuth},
	}}, err
}
