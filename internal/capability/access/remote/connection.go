package remote

import (
	"context"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/capability/access"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/kube/cluster"
	"github.com/latchkey-dev/latchkey/internal/kube/kubeconfig"
	"github.com/latchkey-dev/latchkey/internal/kube/secret"
)

const (
	// dialTimeout is for the handshakes and the first request.
	dialTimeout = 7 * time.Second
	// requestTimeout is more than an admission webhook has by default.
	requestTimeout = 15 * time.Second

	// maxLearnedCA keeps a target's bundle from filling the ledger.
	maxLearnedCA = 32 << 10
)

// connection leads to a target that is known to be the right cluster.
type connection struct {
	kube.API
	// endpoint is what the credentials that are made over it carry.
	endpoint cluster.Endpoint
	// byRenewer is false for the user's kubeconfig.
	byRenewer bool
	// token and kubeconfig are for the messages.
	token      secret.Value
	kubeconfig record.Place
}

func connect(connector kube.Connector, login kubeconfig.Login) (kube.API, error) {
	config := login.Config()
	config.Timeout = requestTimeout
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return &failFast{next: next} })
	return connector(config)
}

// learnCA pins the bundle in the target's kube-root-ca.crt. If what answers has a certificate from
// elsewhere, it is a proxy, and the bundle is for those of the outputs that go around it.
func (l *connection) learnCA(ctx context.Context, connect kube.Connector, known *record.Remote, outputs []v1alpha1.Output) {
	defer func() { pin(&known.Pin, l.endpoint) }()
	namespace := metav1.NamespaceSystem
	if l.byRenewer {
		namespace = known.Namespace
	}
	published, _ := kube.Find[corev1.ConfigMap](ctx, l, namespace, cluster.RootCAName)
	if published == nil || len(published.Data["ca.crt"]) > maxLearnedCA {
		return
	}
	var err error
	own := l.endpoint
	if own.CA, err = cluster.ParseBundle(published.Data["ca.crt"]); err != nil {
		return
	}
	trusted := metav1.ConditionTrue
	if own.Digest() != l.endpoint.Digest() {
		trusted, _ = access.Trust(ctx, connect, own, dialTimeout)
	}
	switch trusted {
	case metav1.ConditionTrue:
		l.endpoint, known.OwnCA, known.Direct = own, "", nil
	case metav1.ConditionFalse:
		known.OwnCA = string(own.CA.PEM())
		if outputs != nil {
			known.Direct = l.direct(ctx, connect, outputs)
		}
	}
}

// direct returns the outputs' servers that are not other names of the proxy.
func (l *connection) direct(ctx context.Context, connect kube.Connector, outputs []v1alpha1.Output) []string {
	servers := sets.New[string]()
	for _, output := range outputs {
		servers.Insert(access.Server(output))
	}
	return slices.DeleteFunc(sets.List(servers), func(server string) bool {
		url, err := cluster.ParseURL(server)
		if err != nil || url == l.endpoint.Server {
			return server != v1alpha1.ServerInCluster
		}
		trusted, _ := access.Trust(ctx, connect, cluster.Endpoint{Server: url, CA: l.endpoint.CA}, dialTimeout)
		return trusted == metav1.ConditionTrue
	})
}

// failFast fails every request after one that got no answer, so that a target
// which hangs halfway through an attempt costs one time-out and not many.
type failFast struct {
	next   http.RoundTripper
	failed atomic.Pointer[error]
}

func (f *failFast) RoundTrip(request *http.Request) (*http.Response, error) {
	if err := f.failed.Load(); err != nil {
		return nil, *err
	}
	response, err := f.next.RoundTrip(request)
	if err != nil {
		f.failed.Store(&err)
	}
	return response, err
}

// WrappedRoundTripper lets idle connections be closed.
func (f *failFast) WrappedRoundTripper() http.RoundTripper { return f.next }
