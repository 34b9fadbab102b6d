package access

import (
	"context"
	"crypto/tls"
	"errors"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/kube/cluster"
	"github.com/latchkey-dev/latchkey/internal/kube/kubeconfig"
	"github.com/latchkey-dev/latchkey/internal/report/reason"
)

// Trust connects to an endpoint as a holder of an output would, but with no credential.
func Trust(ctx context.Context, connect kube.Connector, endpoint cluster.Endpoint, timeout time.Duration) (metav1.ConditionStatus, reason.Note) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	api, err := connect(kubeconfig.Login{Endpoint: endpoint}.Config())
	if err == nil {
		defer api.Close()
		_, err = api.Now(ctx)
	}
	if err == nil {
		trusted := reason.Reason(v1alpha1.ConditionServerTrusted).Note("%s has a certificate that the outputs trust", endpoint.Server)
		if endpoint.Guessed {
			trusted.Message += ". That address is a guess: set cluster.externalURL"
		}
		return metav1.ConditionTrue, trusted
	}
	if _, mismatch := errors.AsType[*tls.CertificateVerificationError](err); mismatch {
		return metav1.ConditionFalse, reason.UntrustedCertificate.Note("the certificate at %s does not match what the outputs trust: "+
			"correct cluster.externalURL, cluster.caBundle or cluster.systemTrust", endpoint.Server)
	}
	return metav1.ConditionUnknown, reason.Unreachable.Note("%s cannot be reached from here, so its certificate was not checked", endpoint.Server)
}
