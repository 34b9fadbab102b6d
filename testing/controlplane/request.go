package controlplane

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509/pkix"

	certificatesv1 "k8s.io/api/certificates/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"

	"github.com/latchkey-dev/latchkey/internal/capability/builtin"
	"github.com/latchkey-dev/latchkey/internal/kube"
)

// KubeletRequest is what a joining kubelet asks for.
func KubeletRequest(name, node string) (*certificatesv1.CertificateSigningRequest, error) {
	return ClientRequest(name, certificatesv1.KubeAPIServerClientKubeletSignerName, "system:node:"+node, "system:nodes")
}

// ClientRequest asks a signer for a client certificate, with a new key.
func ClientRequest(name, signer, user, group string) (*certificatesv1.CertificateSigningRequest, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	request, err := cert.MakeCSR(key, &pkix.Name{CommonName: user, Organization: []string{group}}, nil, nil)
	return &certificatesv1.CertificateSigningRequest{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: certificatesv1.CertificateSigningRequestSpec{
		SignerName: signer, Request: request, Usages: []certificatesv1.KeyUsage{certificatesv1.UsageDigitalSignature, certificatesv1.UsageClientAuth},
	}}, err
}

// Holder is the API server as whoever has a token sees it.
func (p *Plane) Holder(token string) (kube.API, error) {
	config := rest.AnonymousClientConfig(p.Config)
	config.BearerToken = token
	return kube.Connect(config, builtin.List.Kinds()...)
}
