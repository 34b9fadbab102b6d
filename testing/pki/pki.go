// Package pki makes the certificates of tests.
package pki

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"math/big"
	"net"
	"time"

	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

// Authority is a throwaway CA, or a certificate that one signed.
type Authority struct {
	Cert, Key   []byte
	certificate *x509.Certificate
	key         *ecdsa.PrivateKey
}

// NewAuthority makes a CA.
func NewAuthority(name string) (Authority, error) {
	return Authority{}.Issue(&x509.Certificate{
		Subject: pkix.Name{CommonName: name}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	})
}

// Sign makes a certificate for a user, which also serves loopback.
func (a Authority) Sign(user string, groups ...string) (Authority, error) {
	return a.Issue(&x509.Certificate{
		Subject:     pkix.Name{CommonName: user, Organization: groups},
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		DNSNames:    []string{"kubernetes.default.svc"},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth, x509.ExtKeyUsageServerAuth},
	})
}

// Issue signs a new key with this template.
func (a Authority) Issue(template *x509.Certificate) (signed Authority, err error) {
	if signed.key, err = ecdsa.GenerateKey(elliptic.P256(), rand.Reader); err != nil {
		return signed, err
	}
	if a.key == nil {
		a.certificate, a.key = template, signed.key
	}
	template.NotBefore, template.NotAfter = time.Now().AddDate(0, 0, -1), time.Now().AddDate(1, 0, 0)
	der, err := x509.CreateCertificate(rand.Reader, template, a.certificate, signed.key.Public(), a.key)
	if err != nil {
		return signed, err
	}
	if signed.certificate, err = x509.ParseCertificate(der); err != nil {
		return signed, err
	}
	if signed.Cert, err = cert.EncodeCertificates(signed.certificate); err != nil {
		return signed, err
	}
	signed.Key, err = keyutil.MarshalPrivateKeyToPEM(signed.key)
	return signed, err
}

// NegativeSerial is a root in PEM whose serial number has its top bit set, as some old ones do. Go refuses to parse it.
func NegativeSerial() ([]byte, error) {
	serial := []byte{0x7f, 'l', 'a', 't', 'c', 'h'}
	root, err := Authority{}.Issue(&x509.Certificate{SerialNumber: new(big.Int).SetBytes(serial), IsCA: true, BasicConstraintsValid: true})
	if err != nil {
		return nil, err
	}
	der := root.certificate.Raw
	der[bytes.Index(der, serial)] = 0xff
	return pem.EncodeToMemory(&pem.Block{Type: cert.CertificateBlockType, Bytes: der}), nil
}
