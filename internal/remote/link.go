package remote

import (
	"context"
	"net/http"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/latchkey-dev/latchkey/internal/access"
	"github.com/latchkey-dev/latchkey/internal/cluster"
	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/kubeconfig"
	"github.com/latchkey-dev/latchkey/internal/reason"
	"github.com/latchkey-dev/latchkey/internal/record"
)

const requestTimeout = 2 * time.Second

// link is a connection to a target that is known to be the right cluster.
type link struct {
	kube.API
	login kubeconfig.Login
	// byRenewer is false for the user's kubeconfig.
	byRenewer bool
}

// connect prefers the user's kubeconfig, which may be newer and can do more.
func (t *Target) connect(ctx context.Context, known *record.Target, given *corev1.Secret) (*link, *reason.Problem) {
	known.Kubeconfig, known.Ignored = versionOf(given), nil
	linked, problem := t.connectAsUser(ctx, known, given)
	if problem == nil || known.Renewer == "" {
		return linked, problem
	}
	renewer, err := t.storedRenewer(ctx)
	if err != nil {
		return nil, problem
	}
	linked, renewerProblem := t.dial(ctx, renewer, known.Namespace, func(namespace *corev1.Namespace) bool {
		return namespace.UID == t.Ledger.Find(t.namespace().Ref).UID
	})
	switch {
	case renewerProblem == nil:
		if linked.byRenewer = true; given != nil {
			known.Ignored = problem
		}
		return linked, nil
	case given != nil && problem.Reason != reason.Unauthorized:
		return nil, problem
	case renewerProblem.Reason == reason.Unauthorized:
		return nil, reason.Unauthorized.Because("the target no longer accepts Latchkey's own credential, as after an outage longer than "+
			"spec.target.renewerTTL: put a working kubeconfig in Secret %s again", t.givenPlace())
	default:
		return nil, renewerProblem
	}
}

func (t *Target) givenPlace() record.Place { return access.KubeconfigPlace(t.spec()) }

// readGiven returns the user's Secret, or nil. Watching it would take a watch on every Secret.
func (t *Target) readGiven(ctx context.Context) (*corev1.Secret, error) {
	place := t.givenPlace()
	return kube.Find[corev1.Secret](ctx, t.API, place.Namespace, place.Name)
}

func (t *Target) connectAsUser(ctx context.Context, known *record.Target, given *corev1.Secret) (*link, *reason.Problem) {
	key := string(t.spec().KubeconfigSecretRef.Key)
	if given == nil {
		return nil, reason.KubeconfigNeeded.Because("Secret %s not found: create it, with a kubeconfig for the target in the key %q", t.givenPlace(), key)
	}
	if len(given.Data[key]) == 0 {
		return nil, reason.InvalidKubeconfig.Because("Secret %s has nothing in the key %q: put the kubeconfig there", t.givenPlace(), key)
	}
	login, err := kubeconfig.Read(given.Data[key], t.spec().Context)
	if err != nil {
		return nil, reason.InvalidKubeconfig.Because("the kubeconfig in Secret %s is refused: %v", t.givenPlace(), err)
	}
	same := func(system *corev1.Namespace) bool {
		// Until something has been made, the user may still correct which cluster is meant.
		if len(t.Ledger.Made) == 0 {
			known.Cluster = system.UID
		}
		return known.Cluster == system.UID
	}
	linked, problem := t.dial(ctx, login, metav1.NamespaceSystem, same)
	if learned, err := cluster.ParseBundle(known.CA); err == nil && problem != nil && problem.Reason == reason.UntrustedCertificate {
		// The target's CA may have been rotated since the kubeconfig was written.
		login.CA = learned
		return t.dial(ctx, login, metav1.NamespaceSystem, same)
	}
	return linked, problem
}

// dial tells the cluster by the UID of one of its namespaces.
func (t *Target) dial(ctx context.Context, login kubeconfig.Login, name string, same func(*corev1.Namespace) bool) (*link, *reason.Problem) {
	config := login.Config()
	config.Timeout = requestTimeout
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return &fuse{next: next} })
	api, err := t.Connect(config)
	if err != nil {
		return nil, explain(login, err)
	}
	namespace := &corev1.Namespace{}
	problem := explain(login, api.Get(ctx, client.ObjectKey{Name: name}, namespace))
	if problem == nil && !same(namespace) {
		problem = reason.DifferentCluster.Because("the kubeconfig in Secret %s now leads to a different cluster, and is not used: "+
			"lead it back, or make another ClusterAccess for the new cluster", t.givenPlace())
	}
	if problem != nil {
		api.Close()
		return nil, problem
	}
	return &link{API: api, login: login}, nil
}

// adoptCA takes the bundle in the target's kube-root-ca.crt, unless the address
// is that of a proxy with a certificate from elsewhere.
func (t *Target) adoptCA(ctx context.Context) {
	namespace := metav1.NamespaceSystem
	if t.link.byRenewer {
		namespace = t.Ledger.Target.Namespace
	}
	published, err := kube.Find[corev1.ConfigMap](ctx, t.link, namespace, "kube-root-ca.crt")
	if err != nil || published == nil {
		return
	}
	candidate := t.link.login.Endpoint
	if candidate.CA, err = cluster.ParseBundle(published.Data["ca.crt"]); err != nil || candidate.Digest() == t.link.login.Digest() {
		return
	}
	if candidate.Digest() != t.Ledger.Target.Endpoint {
		if trusted, _ := access.Trust(ctx, t.Connect, candidate, requestTimeout); trusted != metav1.ConditionTrue {
			return
		}
	}
	t.link.login.Endpoint = candidate
}
