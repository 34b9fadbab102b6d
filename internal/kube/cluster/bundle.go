package cluster

import (
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/client-go/util/cert"
)

// Bundle is one or more CA certificates.
type Bundle []*x509.Certificate

// ParseBundle reads PEM certificates, also in base64 as a kubeconfig holds them.
func ParseBundle(text string) (Bundle, error) {
	if decoded, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(text), "")); err == nil {
		text = string(decoded)
	}
	var unindented strings.Builder
	for line := range strings.Lines(text) {
		unindented.WriteString(strings.TrimSpace(line) + "\n")
	}
	certificates, err := cert.ParseCertsPEM([]byte(unindented.String()))
	if err != nil {
		return nil, errors.New("must be one or more PEM certificates")
	}
	return certificates, nil
}

// PEM is the bundle in one canonical form, with nothing but its certificates.
func (b Bundle) PEM() []byte {
	// Encoding fails only when the writer does, and this one is a buffer.
	encoded, _ := cert.EncodeCertificates(b...)
	return encoded
}

// Hashes are the pins that kubeadm takes, one for each certificate.
func (b Bundle) Hashes() []string {
	hashes := make([]string, len(b))
	for i, certificate := range b {
		hashes[i] = fmt.Sprintf("sha256:%x", sha256.Sum256(certificate.RawSubjectPublicKeyInfo))
	}
	return hashes
}

// Overlaps reports whether the two bundles share a key.
func (b Bundle) Overlaps(other Bundle) bool {
	pins := other.Hashes()
	return slices.ContainsFunc(b.Hashes(), func(hash string) bool { return slices.Contains(pins, hash) })
}
