package remote

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/url"
	"syscall"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/latchkey-dev/latchkey/internal/kubeconfig"
	"github.com/latchkey-dev/latchkey/internal/reason"
)

// explain names what is wrong with a target. A transport's own message is left
// out, because it quotes the kubeconfig's URLs.
func explain(login kubeconfig.Login, err error) *reason.Problem {
	if err == nil {
		return nil
	}
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return reason.UntrustedCertificate.Because("the target's certificate is not trusted: correct the kubeconfig's certificate-authority-data or tls-server-name")
	}
	if _, unanswered := errors.AsType[*url.Error](err); unanswered || errors.Is(err, context.DeadlineExceeded) {
		return reason.Unreachable.Because("the target cannot be reached (%s), and will be tried again", cause(err))
	}
	known, isKnown := errors.AsType[*reason.Problem](err)
	switch message := login.Token.Scrub(err.Error()); {
	case apierrors.IsUnauthorized(err):
		return reason.Unauthorized.Because("the target does not accept the kubeconfig's credential: replace it")
	case apierrors.IsForbidden(err):
		return reason.Forbidden.Because("%s: give the kubeconfig's user that right in the target", message)
	case isKnown:
		return known
	default:
		return reason.GrantFailed.Because("%s", message)
	}
}

func cause(err error) string {
	if _, unknown := errors.AsType[*net.DNSError](err); unknown {
		return "its name does not resolve"
	}
	if errors.Is(err, syscall.ECONNREFUSED) {
		return "connection refused"
	}
	return "no answer"
}

// explain is the function of that name, for a caller that returns an error.
func (l *link) explain(err error) error {
	if err == nil {
		return nil
	}
	return explain(l.login, err)
}
