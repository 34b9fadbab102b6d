package cluster

import (
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/client-go/util/cert"
)

// Bundle is one or more CA certificates.
type Bundle []*x509.Certificate

// ParseBundle reads PEM certificates, also in base64 as a kubeconfig holds them. Like kubectl, it passes over one
// that cannot be read, such as an old root with a negative serial number. A kubelet that was given it would not start.
func ParseBundle(text string) (Bundle, error) {
	switch bundle, unreadable := readBundle(text); {
	case len(bundle) > 0:
		return bundle, nil
	case unreadable != nil:
		return nil, fmt.Errorf("must be one or more PEM certificates, and has none that can be read (%w)", unreadable)
	default:
		return nil, errors.New("must be one or more PEM certificates")
	}
}

// readBundle also returns what is wrong with the first certificate that it left out.
func readBundle(text string) (bundle Bundle, unreadable error) {
	if decoded, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(text), "")); err == nil {
		text = string(decoded)
	}
	var unindented strings.Builder
	for line := range strings.Lines(text) {
		unindented.WriteString(strings.TrimSpace(line) + "\n")
	}
	for block, rest := pem.Decode([]byte(unindented.String())); block != nil; block, rest = pem.Decode(rest) {
		if block.Type != cert.CertificateBlockType || len(block.Headers) > 0 {
			continue
		}
		if certificate, err := x509.ParseCertificate(block.Bytes); err == nil {
			bundle = append(bundle, certificate)
		} else if unreadable == nil {
			unreadable = fmt.Errorf("number %d: %w", len(bundle)+1, err)
		}
	}
	return bundle, unreadable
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
