package remote

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"net/url"
	"slices"
	"syscall"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/latchkey-dev/latchkey/internal/kube/kubeconfig"
	"github.com/latchkey-dev/latchkey/internal/report/reason"
)

// disconnects reports whether a problem is that nothing can be done over a connection.
func disconnects(problem *reason.Problem) bool {
	return problem != nil && slices.Contains([]reason.Reason{
		reason.Unreachable, reason.UntrustedCertificate, reason.Unauthorized, reason.BadAnswer,
	}, problem.Reason)
}

// unusable reports whether a problem is with the way in, and not with what was asked for.
func unusable(problem *reason.Problem) bool {
	return disconnects(problem) || (problem != nil && problem.Reason == reason.Forbidden)
}

// explain names what is wrong with a target, and the cure.
func (l *connection) explain(err error) *reason.Problem {
	if err == nil {
		return nil
	}
	if unanswered := explainTransport(err); unanswered != nil {
		return unanswered
	}
	known, isKnown := errors.AsType[*reason.Problem](err)
	switch message := l.token.Scrub(err.Error()); {
	case apierrors.IsUnauthorized(err) && l.byRenewer:
		return reason.Unauthorized.Because("the target no longer accepts Latchkey's own credential, as after an outage longer than that had left: "+
			"run kubectl latchkey connect, or put a working kubeconfig in Secret %s again", l.kubeconfig)
	case apierrors.IsUnauthorized(err):
		return reason.Unauthorized.Because("the target does not accept the kubeconfig's credential: replace it")
	case apierrors.IsForbidden(err) && l.byRenewer:
		return reason.Forbidden.Because("%s. If Latchkey's own credential has lost a right, run kubectl latchkey connect, "+
			"or put a kubeconfig in Secret %s again", message, l.kubeconfig)
	case apierrors.IsForbidden(err):
		return reason.Forbidden.Because("%s: give the kubeconfig's user that right in the target", message)
	case isKnown:
		return known
	default:
		return reason.GrantFailed.Because("%s", message)
	}
}

// explainTransport leaves out the transport's own message, which quotes the kubeconfig's URLs.
// It returns nil for an error that is the API server's answer.
func explainTransport(err error) *reason.Problem {
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return reason.UntrustedCertificate.Because("the target's certificate is not trusted: " +
			"give a kubeconfig with the right certificate-authority-data and tls-server-name")
	}
	if _, tooLong := errors.AsType[*http.MaxBytesError](err); tooLong {
		return reason.BadAnswer.Because("an answer from the target is over %d KiB: check that the address is an API server's", kubeconfig.MaxAnswer>>10)
	}
	if errors.Is(err, kubeconfig.ErrRedirected) {
		return reason.BadAnswer.Because("the target answers with a redirect, which is not followed: give the API server's own address")
	}
	if _, unanswered := errors.AsType[*url.Error](err); unanswered || errors.Is(err, context.DeadlineExceeded) {
		return reason.Unreachable.Because("the target cannot be reached (%s), and will be tried again", cause(err))
	}
	return nil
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

// asError keeps a nil problem from becoming an error that is not nil.
func asError(problem *reason.Problem) error {
	if problem == nil {
		return nil
	}
	return problem
}
