package controlplane

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"net"
	"slices"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/keyutil"

	"github.com/latchkey-dev/latchkey/testing/pki"
)

// ReplaceSigningKey makes every ServiceAccount token invalid from the API server's next start.
func (p *Plane) ReplaceSigningKey() error {
	key, err := keyutil.MakeEllipticPrivateKeyPEM()
	return errors.Join(err, p.write(map[string][]byte{"signing.key": key}))
}

// CA is the bundle that the cluster publishes.
func (p *Plane) CA() []byte { return p.bundle }

// CAFile holds that bundle, as the file in a pod does.
func (p *Plane) CAFile() string { return p.file("bundle.crt") }

// PublishBothCAs begins the rotation of the CA that signs the serving certificate.
func (p *Plane) PublishBothCAs(ctx context.Context) error {
	return p.publish(ctx, slices.Concat(p.serving.Cert, p.spare.Cert))
}

// SwitchCA has the other CA sign the serving certificate. That takes effect for sure at the API server's next start.
func (p *Plane) SwitchCA() error {
	p.serving, p.spare = p.spare, p.serving
	return p.writeServingCertificate()
}

// PublishServingCA ends the rotation.
func (p *Plane) PublishServingCA(ctx context.Context) error { return p.publish(ctx, p.serving.Cert) }

func (p *Plane) publish(ctx context.Context, bundle []byte) error {
	p.StopControllers()
	p.bundle = bundle
	return errors.Join(p.write(map[string][]byte{"bundle.crt": bundle}), p.startControllers(ctx))
}

// KubeletCertificate is one that the cluster's CA has signed for a node at loopback.
func (p *Plane) KubeletCertificate() (pki.Authority, error) {
	return p.serving.Issue(&x509.Certificate{
		Subject:     pkix.Name{CommonName: "system:node:a", Organization: []string{"system:nodes"}},
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	})
}

// ServingCertificate is the one that the API server has been given.
func (p *Plane) ServingCertificate() (tls.Certificate, error) {
	return tls.LoadX509KeyPair(p.file("server.crt"), p.file("server.key"))
}

func (p *Plane) writeServingCertificate() error {
	server, err := p.serving.Sign("kube-apiserver")
	return errors.Join(err, p.write(map[string][]byte{"server.crt": server.Cert, "server.key": server.Key}))
}

// KubeconfigFor makes a kubeconfig with a client certificate, as kubeadm does.
func (p *Plane) KubeconfigFor(user string, groups ...string) ([]byte, error) {
	return p.kubeconfig(p.bundle, user, groups...)
}

func (p *Plane) kubeconfig(trusted []byte, user string, groups ...string) ([]byte, error) {
	signed, err := p.authority.Sign(user, groups...)
	if err != nil {
		return nil, err
	}
	return clientcmd.Write(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"local": {Server: p.URL(), CertificateAuthorityData: trusted}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{user: {ClientCertificateData: signed.Cert, ClientKeyData: signed.Key}},
		Contexts:       map[string]*clientcmdapi.Context{"local": {Cluster: "local", AuthInfo: user}},
		CurrentContext: "local",
	})
}

func (p *Plane) writeFiles(context.Context) (err error) {
	if p.authority, err = pki.NewAuthority("kubernetes"); err != nil {
		return err
	}
	if p.spare, err = pki.NewAuthority("next"); err != nil {
		return err
	}
	p.serving, p.bundle = p.authority, p.authority.Cert
	// The administrator trusts both CAs, and so sees a rotation through.
	both := slices.Concat(p.serving.Cert, p.spare.Cert)
	admin, adminErr := p.kubeconfig(both, "admin", "system:masters")
	controllers, err := p.kubeconfig(both, "system:kube-controller-manager", "system:masters")
	return errors.Join(adminErr, err, p.writeServingCertificate(), p.ReplaceSigningKey(), p.write(map[string][]byte{
		"bundle.crt": p.bundle, "ca.crt": p.authority.Cert, "ca.key": p.authority.Key,
		"admin.kubeconfig": admin, "controllers.kubeconfig": controllers, "audit-policy.yaml": []byte(auditPolicy),
	}))
}
