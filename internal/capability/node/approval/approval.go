// Package approval decides on the certificate requests that kubelets make with
// Latchkey's tokens. It imports the client, and no SDK.
package approval

import (
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/latchkey-dev/latchkey/internal/kube/naming"
	"github.com/latchkey-dev/latchkey/internal/report/reason"
	"github.com/latchkey-dev/latchkey/internal/settings/duration"
)

// CSR is a request for a certificate.
type CSR = certificatesv1.CertificateSigningRequest

// LabelNode is on each request that Latchkey has decided on, with the node's name. join.sh finds its denial by it.
const LabelNode = "latchkey.dev/node"

// claimWindow is how long an approval holds a name for a Node that has yet to register.
const claimWindow = 10 * time.Minute

// Claims maps a node's name to the request that was just approved for it.
type Claims map[string]string

// note adds the name of a request that anyone approved within the window.
func (c Claims) note(request *CSR, now time.Time) {
	justApproved := slices.ContainsFunc(request.Status.Conditions, func(c certificatesv1.CertificateSigningRequestCondition) bool {
		return c.Type == certificatesv1.CertificateApproved && now.Sub(c.LastUpdateTime.Time) < claimWindow
	})
	if !justApproved {
		return
	}
	if node, err := NodeName(request.Spec); err == nil {
		c[node] = request.Name
	}
}

// Decide approves a request only for a name that no Node has and nobody has just claimed.
func (c Claims) Decide(request *CSR, nodeExists func(string) (bool, error)) (reason.Note, error) {
	node, err := NodeName(request.Spec)
	if err != nil {
		return reason.NotAKubelet.Note("this is not a kubelet's client certificate request: %v", err), nil
	}
	exists, err := nodeExists(node)
	switch {
	case err != nil:
		return reason.Note{}, err
	case exists:
		cure := "`kubectl delete node " + node + "`"
		if c[node] != "" {
			cure += " and " + c.release(node) + ","
		}
		return reason.NodeExists.Note("Node %q exists, and a join token may not take it over. "+
			"To re-join it on purpose, run %s and join again", node, cure), nil
	case c[node] != "":
		return reason.NodeClaimed.Note("request %s for Node %q was approved in the last %s. "+
			"To re-join it on purpose, run %s and join again", c[node], node, duration.Format(claimWindow), c.release(node)), nil
	default:
		return reason.NewNode.Note("no Node is named %q, and no other request for it was just approved", node), nil
	}
}

// release is the command that ends a claim. Whoever made the request chose its name.
func (c Claims) release(node string) string {
	name := naming.ShellWord(c[node])
	if strings.HasPrefix(c[node], "-") {
		name = "-- " + name
	}
	return "`kubectl delete csr " + name + "`"
}

// condition is a verdict in the form that the approval subresource takes. The
// admission policy knows an approval of Latchkey's by its reason.
func condition(verdict reason.Note, now time.Time) certificatesv1.CertificateSigningRequestCondition {
	condition := certificatesv1.CertificateSigningRequestCondition{
		Type:           certificatesv1.CertificateDenied,
		Status:         corev1.ConditionTrue,
		Reason:         string(verdict.Reason),
		Message:        "Latchkey: " + verdict.Message,
		LastUpdateTime: metav1.NewTime(now),
	}
	if verdict.Reason == reason.NewNode {
		condition.Type = certificatesv1.CertificateApproved
	}
	return condition
}

// NodeName returns the node that a request is for, if it asks for exactly what a kubelet does.
func NodeName(spec certificatesv1.CertificateSigningRequestSpec) (string, error) {
	if spec.SignerName != certificatesv1.KubeAPIServerClientKubeletSignerName {
		return "", fmt.Errorf("the signer must be %s", certificatesv1.KubeAPIServerClientKubeletSignerName)
	}
	// A kubelet with an RSA key adds key encipherment.
	usages := sets.New(spec.Usages...).Delete(certificatesv1.UsageKeyEncipherment)
	if !usages.Equal(sets.New(certificatesv1.UsageDigitalSignature, certificatesv1.UsageClientAuth)) {
		return "", errors.New("the usages must be digital signature and client auth")
	}
	block, _ := pem.Decode(spec.Request)
	if block == nil {
		return "", errors.New("the request is not PEM")
	}
	parsed, err := x509.ParseCertificateRequest(block.Bytes)
	if err != nil {
		return "", err
	}
	if len(parsed.DNSNames)+len(parsed.IPAddresses)+len(parsed.EmailAddresses)+len(parsed.URIs) > 0 {
		return "", errors.New("it may have no alternative names")
	}
	node, found := strings.CutPrefix(parsed.Subject.CommonName, "system:node:")
	if !found || len(validation.IsDNS1123Subdomain(node)) > 0 || !slices.Equal(parsed.Subject.Organization, []string{"system:nodes"}) {
		return "", errors.New("the subject must be O=system:nodes, CN=system:node:<a valid node name>")
	}
	return node, nil
}
