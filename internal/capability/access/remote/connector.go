package remote

import (
	"cmp"
	"context"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/capability/access"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/kube/cluster"
	"github.com/latchkey-dev/latchkey/internal/kube/kubeconfig"
	"github.com/latchkey-dev/latchkey/internal/report/reason"
)

// connector finds a way into a target. Anyone who may create Secrets can have written the
// user's, so the renewer comes first, and nothing but the spec's fingerprint moves it.
type connector struct {
	connect kube.Connector
	spec    v1alpha1.Target
	known   *record.Remote
	pinned  bool
	// given is the user's Secret, and renewer Latchkey's own credential. Either may be nil.
	given   *corev1.Secret
	renewer *kubeconfig.Login

	// ignored is what is wrong with the user's Secret, if the renewer makes up for it.
	ignored *reason.Problem
	// refused is true if the target has turned a credential down.
	refused bool
}

func (c *connector) open(ctx context.Context) (*connection, *reason.Problem) {
	if c.spec.Fingerprint == "" {
		c.known.Vouched = ""
	}
	if c.renewer == nil {
		return c.openAsUser(ctx)
	}
	if offered, problem := c.offered(); problem == nil && c.vouches(offered) {
		if user, problem := c.openAsUser(ctx); problem == nil {
			user.Close()
		} else {
			c.ignored = problem
		}
	} else if c.given != nil {
		c.ignored = cmp.Or(problem, c.differs(offered))
	}

	renewer, problem := c.openAsRenewer(ctx)
	if problem == nil || problem.Reason == reason.Unreachable || problem.Reason == reason.UntrustedCertificate || problem.Reason == reason.BadAnswer {
		return renewer, problem
	}
	user, userProblem := c.openAsUser(ctx)
	if c.given == nil {
		return nil, problem
	}
	if userProblem != nil {
		c.ignored = userProblem
		return nil, problem.Reason.Because("%s. The kubeconfig that is there did not do: %s", problem.Message, userProblem.Message)
	}
	return user, nil
}

func (c *connector) openAsRenewer(ctx context.Context) (*connection, *reason.Problem) {
	login := *c.renewer
	login.Endpoint = c.renewersEndpoint()
	renewer, own, problem := c.dial(ctx, login, c.known.Namespace, true)
	if problem != nil && problem.Reason == reason.UntrustedCertificate && login.Digest() != c.renewer.Digest() {
		// A ledger from a backup may be older than the last rotation of the CA.
		renewer, own, problem = c.dial(ctx, *c.renewer, c.known.Namespace, true)
	}
	if problem != nil {
		return nil, problem
	}
	if c.known.NamespaceUID = cmp.Or(c.known.NamespaceUID, own); c.known.NamespaceUID != own {
		// Another has made the namespace again, and only the cache of logins let the renewer in.
		renewer.Close()
		return nil, renewer.explain(apierrors.NewUnauthorized(""))
	}
	return renewer, nil
}

// renewersEndpoint is the pinned one, which the stored renewer may not have yet.
func (c *connector) renewersEndpoint() cluster.Endpoint {
	offered, _ := c.offered()
	if endpoint, whole := endpointOf(c.known.Pin, c.renewer.ProxyURL, offered.ProxyURL); whole {
		return endpoint
	}
	return c.renewer.Endpoint
}

func (c *connector) openAsUser(ctx context.Context) (*connection, *reason.Problem) {
	offered, problem := c.offered()
	if problem != nil {
		return nil, problem
	}
	login, vouched, usable := offered, c.vouches(offered), true
	switch {
	case vouched:
	case c.pinned:
		login, usable = constrain(offered, c.known.Pin)
	case c.spec.Fingerprint != "":
		usable = c.spec.Fingerprint == offered.Fingerprint()
	}
	if !usable {
		return nil, unvouched(c.place(), offered.Endpoint)
	}
	user, system, problem := c.dial(ctx, login, metav1.NamespaceSystem, false)
	if problem != nil && problem.Reason == reason.UntrustedCertificate && (login.AlsoNamed != "" || login.Digest() != offered.Digest()) {
		problem = unvouched(c.place(), offered.Endpoint)
	}
	if problem != nil {
		return nil, problem
	}
	if c.pinned && cmp.Or(c.known.Cluster, system) != system {
		user.Close()
		return nil, reason.DifferentCluster.Because("the kubeconfig in Secret %s now leads to a different cluster, and is not used: "+
			"lead it back, or make another ClusterAccess for the new cluster", c.place())
	}
	if c.known.Cluster = system; vouched {
		c.known.Vouched = c.spec.Fingerprint
	}
	if c.renewer != nil && !vouched {
		user.endpoint = c.renewersEndpoint()
	}
	pin(&c.known.Pin, user.endpoint)
	return user, nil
}

func (c *connector) place() record.Place { return access.KubeconfigPlace(c.spec) }

// vouches reports whether the spec has a word for this kubeconfig that has not been used.
func (c *connector) vouches(offered kubeconfig.Login) bool {
	return c.spec.Fingerprint == offered.Fingerprint() && c.spec.Fingerprint != c.known.Vouched
}

// differs says, with no request, why the renewer does not follow a kubeconfig.
func (c *connector) differs(offered kubeconfig.Login) *reason.Problem {
	own := c.renewersEndpoint()
	sameCA := offered.CA.Overlaps(own.CA) || len(offered.CA)+len(own.CA) == 0
	if sameAddress(offered.Endpoint, own) && sameCA && offered.ProxyURL.Reveal() == own.ProxyURL.Reveal() {
		return nil
	}
	return unvouched(c.place(), offered.Endpoint)
}

func (c *connector) offered() (kubeconfig.Login, *reason.Problem) {
	key := string(c.spec.KubeconfigSecretRef.Key)
	switch {
	case c.spec.KubeconfigSecretRef.Name == "":
		return kubeconfig.Login{}, reason.KubeconfigNeeded.Because("Latchkey has no credential of its own in the target, and knows of no kubeconfig")
	case c.given == nil:
		return kubeconfig.Login{}, reason.KubeconfigNeeded.Because("Secret %s not found: run kubectl latchkey connect, "+
			"or create it with a kubeconfig for the target in the key %q", c.place(), key)
	case len(c.given.Data[key]) == 0:
		return kubeconfig.Login{}, reason.InvalidKubeconfig.Because("Secret %s has nothing in the key %q: put the kubeconfig there", c.place(), key)
	}
	login, err := kubeconfig.Read(c.given.Data[key], c.spec.Context)
	if err != nil {
		return login, reason.InvalidKubeconfig.Because("the kubeconfig in Secret %s is refused: %v", c.place(), err)
	}
	return login, nil
}

// dial returns the UID of a namespace, which tells the cluster.
func (c *connector) dial(ctx context.Context, login kubeconfig.Login, name string, byRenewer bool) (*connection, types.UID, *reason.Problem) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	l := &connection{endpoint: login.Endpoint, token: login.Token, byRenewer: byRenewer, kubeconfig: c.place()}
	namespace := &corev1.Namespace{}
	api, err := connect(c.connect, login)
	if err == nil {
		if err = api.Get(ctx, client.ObjectKey{Name: name}, namespace); err != nil {
			api.Close()
		}
	}
	if byRenewer && apierrors.IsNotFound(err) {
		// Its account has gone with the namespace, and only the cache of logins let it in.
		err = apierrors.NewUnauthorized("")
	}
	if c.refused = c.refused || apierrors.IsUnauthorized(err); err != nil {
		return nil, "", l.explain(err)
	}
	l.API = api
	return l, namespace.UID, nil
}

// readGiven returns the user's Secret, or nil. Watching it would take a watch on every Secret.
func readGiven(ctx context.Context, home client.Reader, spec v1alpha1.Target) (*corev1.Secret, error) {
	place := access.KubeconfigPlace(spec)
	if place.Name == "" {
		return nil, nil
	}
	return kube.Find[corev1.Secret](ctx, home, place.Namespace, place.Name)
}

func versionOf(secret *corev1.Secret) string {
	if secret == nil {
		return ""
	}
	return secret.ResourceVersion
}
