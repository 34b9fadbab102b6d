package harness

import (
	"fmt"
	"net/url"
	"slices"
	"syscall"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	"github.com/latchkey-dev/latchkey/internal/kube"
)

const (
	targetURL   = "https://target.example.com"
	targetAdmin = "the-admin-token"
)

// TargetKubeconfig is an administrator's, for the cluster that AddTarget returns.
var TargetKubeconfig = fmt.Sprintf("{current-context: a, contexts: [{name: a, context: {cluster: a, user: a}}], "+
	"clusters: [{name: a, cluster: {server: %q}}], users: [{name: a, user: {token: %s}}]}", targetURL, targetAdmin)

// Target is a second fake cluster. It checks who connects, and not what they may do.
type Target struct {
	*Cluster
	// Down makes it refuse connections.
	Down bool
}

// AddTarget makes a remote cluster with these objects, on the same clock.
func (h *Harness) AddTarget(state ...string) *Target {
	h.t.Helper()
	h.Target = &Target{Cluster: newCluster(h.t)}
	h.Target.now = h.now
	h.Target.Apply(state...)
	return h.Target
}

// RefuseEverywhere sets Refuse for this cluster, and for any target.
func (h *Harness) RefuseEverywhere(refuse func(write string) error) {
	if h.Refuse = refuse; h.Target != nil {
		h.Target.Refuse = refuse
	}
}

// connect keeps a hook test off the network.
func (h *Harness) connect(config *rest.Config, _ ...kube.Kind) (kube.API, error) {
	switch token := config.BearerToken; {
	case slices.Contains(h.Answering, config.Host):
		return h.api(), nil
	case h.Target == nil || h.Target.Down || config.Host != targetURL:
		return nil, &url.Error{Op: "Get", URL: config.Host, Err: syscall.ECONNREFUSED}
	case token != "" && token != targetAdmin && !h.Target.LogsIn(token):
		return nil, apierrors.NewUnauthorized("Unauthorized")
	default:
		return h.Target.api(), nil
	}
}
