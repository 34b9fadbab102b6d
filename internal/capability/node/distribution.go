package node

import (
	"strings"

	"github.com/latchkey-dev/latchkey/internal/report/reason"
)

// unguardable is a problem if the API server's version is that of a distribution
// which signs a node's certificate for any bootstrap token, with no request to decide on.
func unguardable(serverVersion string) *reason.Problem {
	for _, distribution := range []string{"k3s", "rke2"} {
		if strings.Contains(serverVersion, "+"+distribution) {
			return reason.CannotGuardJoins.Because("%s signs node certificates for a bootstrap token without a CertificateSigningRequest, so Latchkey "+
				"cannot decide which node a token may be: to have tokens all the same, set nodeTokens.approval to Always", distribution)
		}
	}
	return nil
}
