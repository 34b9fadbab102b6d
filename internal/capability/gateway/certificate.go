package gateway

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"net/url"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/binding"
	"github.com/latchkey-dev/latchkey/internal/capability"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/engine/rotation"
	"github.com/latchkey-dev/latchkey/internal/gateway/table"
	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/kube/cluster"
	"github.com/latchkey-dev/latchkey/internal/report/reason"
	"github.com/latchkey-dev/latchkey/internal/settings"
)

var (
	authorityCertificate = certificateIn("gateway-ca", settings.GatewayCA)
	servingCertificate   = certificateIn("gateway-certificate", settings.GatewayCertificate)
)

// certificateIn watches the public half of a TLS Secret.
func certificateIn(name, secret string) binding.Binding[string] {
	return binding.Binding[string]{
		Name: name, Kind: kube.Secret, Namespace: binding.InModule, Named: secret, Reads: binding.Reads{`.data["` + corev1.TLSCertKey + `"]`},
		Filter: binding.Typed(func(s *corev1.Secret) (string, bool) { return string(s.Data[corev1.TLSCertKey]), true }),
	}
}

// keepCertificate sees that the gateway has a certificate for its URL. It returns the CA to publish, also with an error.
func keepCertificate(ctx context.Context, p *capability.Pass, gatewayURL, published string) (ca string, notice *reason.Problem, err error) {
	// The settings have been checked.
	address, _ := url.Parse(gatewayURL)
	hosts, now := []string{address.Hostname(), table.Name + "." + p.Namespace + ".svc"}, p.View.Now
	// Only a live read shows that the keys still go with the certificates.
	if published != "" && authorityCertificate.One(p.Input) == published && serves(servingCertificate.One(p.Input), published, hosts[0], now) &&
		!rotation.VerifyDue(table.Name, p.View.VerifyInterval, now) {
		return published, nil, nil
	}

	authority, err := readPair(ctx, p, settings.GatewayCA)
	if err != nil {
		return published, nil, err
	}
	serving, err := readPair(ctx, p, settings.GatewayCertificate)
	if err != nil {
		return published, nil, err
	}
	if !authority.signs(now) {
		// A new CA locks out every client that has pinned the old, so it waits for as long as the certificate allows.
		if serves(serving.certificate(), published, hosts[0], now) {
			return published, reason.GatewayCALost.Because("Secret %s has no usable CA: restore it before the certificate in %s is due. "+
				"Otherwise Latchkey makes a new CA, which every client must be given", settings.GatewayCA, settings.GatewayCertificate), nil
		}
		if notice, err := authority.replace(ctx, p, authorityTemplate(now), nil); notice != nil || err != nil {
			return published, notice, err
		}
	}
	if !serves(serving.certificate(), authority.certificate(), hosts[0], now) {
		if notice, err := serving.replace(ctx, p, servingTemplate(hosts, now), authority.keys); notice != nil || err != nil {
			return published, notice, err
		}
	}
	return authority.certificate(), nil, nil
}

// serves reports whether a certificate is the CA's, is for the host, and is not due.
func serves(certificate, ca, host string, now time.Time) bool {
	chain, err := cluster.ParseBundle(certificate)
	roots := x509.NewCertPool()
	if err != nil || !roots.AppendCertsFromPEM([]byte(ca)) {
		return false
	}
	_, err = chain[0].Verify(x509.VerifyOptions{DNSName: host, Roots: roots, CurrentTime: now})
	return err == nil && chain[0].NotAfter.Sub(now) > servingLifetime/2
}

// pair is a TLS Secret of the module's namespace, read live.
type pair struct {
	name   string
	stored *corev1.Secret
	// keys is nil unless the Secret has a certificate with its key.
	keys *tls.Certificate
}

func readPair(ctx context.Context, p *capability.Pass, name string) (*pair, error) {
	stored, err := kube.Find[corev1.Secret](ctx, p.API, p.Namespace, name)
	found := &pair{name: name}
	found.load(stored)
	return found, err
}

func (s *pair) load(stored *corev1.Secret) {
	if s.stored, s.keys = stored, nil; stored == nil {
		return
	}
	if keys, err := tls.X509KeyPair(stored.Data[corev1.TLSCertKey], stored.Data[corev1.TLSPrivateKeyKey]); err == nil {
		s.keys = &keys
	}
}

func (s *pair) certificate() string {
	if s.keys == nil {
		return ""
	}
	return string(s.stored.Data[corev1.TLSCertKey])
}

func (s *pair) signs(now time.Time) bool {
	return s.keys != nil && s.keys.Leaf.IsCA && now.Before(s.keys.Leaf.NotAfter)
}

// replace stores a new key with its certificate. Without a signer, that signs itself.
func (s *pair) replace(ctx context.Context, p *capability.Pass, template *x509.Certificate, signer *tls.Certificate) (*reason.Problem, error) {
	if s.stored != nil && !(record.Ownership{AnyMark: true}).Covers(s.stored) {
		return reason.SecretConflict.Because("Secret %s/%s is not Latchkey's, and is of no use to the gateway: delete it", p.Namespace, s.name), nil
	}
	stored, err := kube.Save(ctx, p.API, p.Namespace, s.stored, func(next *corev1.Secret) (err error) {
		next.Name, next.Type = s.name, corev1.SecretTypeTLS
		metav1.SetMetaDataLabel(&next.ObjectMeta, v1alpha1.LabelManagedBy, v1alpha1.ManagedBy)
		next.Data, err = sign(template, signer)
		return err
	})
	if err == nil {
		s.load(stored)
		p.Log.Info("made a certificate for the gateway", "secret", s.name, "until", template.NotAfter)
	}
	return nil, err
}
