package remote

import (
	"time"

	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/issuer/satoken"
	"github.com/latchkey-dev/latchkey/internal/kube/cluster"
	"github.com/latchkey-dev/latchkey/internal/kube/kubeconfig"
	"github.com/latchkey-dev/latchkey/internal/kube/secret"
	"github.com/latchkey-dev/latchkey/internal/report/reason"
)

// pinned reports whether a ledger's target is known. Until something has been
// made there, the user may still correct which cluster is meant.
func pinned(ledger record.Ledger) bool {
	return ledger.Remote.NamespaceUID != "" || len(ledger.Made) > 0 || ledger.Remote.Lost
}

func pin(known *record.Pin, to cluster.Endpoint) {
	known.Server, known.TLSServerName, known.CA, known.Endpoint = to.Server, to.TLSServerName, string(to.CA.PEM()), to.Digest()
}

// endpointOf is the pinned endpoint. A pin has only a digest of its proxy's URL, so that must be one of these.
func endpointOf(known record.Pin, proxies ...secret.Value) (endpoint cluster.Endpoint, whole bool) {
	endpoint = cluster.Endpoint{Server: known.Server, TLSServerName: known.TLSServerName}
	endpoint.CA, _ = cluster.ParseBundle(known.CA)
	for _, endpoint.ProxyURL = range append(proxies, secret.Value{}) {
		if endpoint.Digest() == known.Endpoint {
			return endpoint, true
		}
	}
	return endpoint, false
}

func sameAddress(a, b cluster.Endpoint) bool {
	return a.Server == b.Server && a.TLSServerName == b.TLSServerName
}

// constrain makes a kubeconfig that anyone may have written fit to use for a known target: it then connects only
// to a server that shows the pinned CA. It returns false if the kubeconfig is not worth a handshake.
func constrain(offered kubeconfig.Login, known record.Pin) (kubeconfig.Login, bool) {
	trusted, _ := endpointOf(known)
	if !sameAddress(offered.Endpoint, trusted) {
		if !offered.CA.Overlaps(trusted.CA) {
			return offered, false
		}
		// A cluster's CA also signs for its kubelets, and a public one for anybody.
		offered.AlsoNamed = cluster.InClusterName
	}
	offered.CA = trusted.CA
	return offered, true
}

// unvouched is the problem of a kubeconfig that is not used without the word of someone who may change the spec.
func unvouched(secret record.Place, offered cluster.Endpoint) *reason.Problem {
	return reason.DifferentCluster.Because("the kubeconfig in Secret %s, for %.200q, has another address or CA than the target is known by. "+
		"Find out who wrote it, and only if it is right, set spec.target.fingerprint to %s", secret, offered.Server, offered.Fingerprint())
}

// recoverPin finds what a lost ledger knew of the way to the target. It is zero if nothing does.
func recoverPin(records map[record.Place]*record.Stored, renewer *kubeconfig.Login) (found record.Pin) {
	var newest time.Time
	for _, rec := range records {
		if issued := rec.State.Current.IssuedAt; rec.Pin.Server != "" && !issued.Before(newest) {
			found, newest = rec.Pin, issued
		}
	}
	if renewer != nil && found.Server == "" {
		claims, _ := satoken.ReadClaims(renewer.Token)
		pin(&found, renewer.Endpoint)
		found.Namespace = claims.Kubernetes.Namespace
	}
	return found
}
