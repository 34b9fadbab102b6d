package remote

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/capability"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/kube/cluster"
	"github.com/latchkey-dev/latchkey/internal/kube/kubeconfig"
	"github.com/latchkey-dev/latchkey/internal/kube/secret"
)

// try takes the addresses from the ledger, and never from a Secret or a file that another could write.
func try(ctx context.Context, c capability.Cluster, token secret.Value) (bool, error) {
	ledger, err := ledgerOf(ctx, c, token)
	if err != nil {
		return false, err
	}
	err = tryPinned(ctx, c.API, kube.Connect, c.Home, ledger, token)
	// A proxy may refuse every token but its own.
	for _, server := range ledger.Remote.Direct {
		if direct, _ := directEndpoint(ledger.Remote, server); apierrors.IsUnauthorized(err) && server != v1alpha1.ServerInCluster {
			err = tryAt(ctx, kube.Connect, direct, token)
		}
	}
	if unanswered := explainTransport(err); unanswered != nil {
		return false, unanswered
	}
	return capability.LoggedIn(err)
}

func tryPinned(ctx context.Context, home client.Reader, connect kube.Connector, moduleNamespace string, ledger record.Ledger, token secret.Value) error {
	if ledger.Remote.Server == "" {
		return errors.New("the token's cluster is not known")
	}
	endpoint, whole := endpointOf(ledger.Remote.Pin)
	if whole {
		return tryAt(ctx, connect, endpoint, token)
	}
	// The proxy's URL may hold a password, so it is only in the kubeconfigs.
	spec := ptr.Deref(ledger.Remote.Spec, v1alpha1.Target{})
	given, givenErr := readGiven(ctx, home, spec)
	offered, _ := (&connector{spec: spec, given: given}).offered()
	stored, storedErr := kube.Find[corev1.Secret](ctx, home, moduleNamespace, RenewerID(ledger.Source, moduleNamespace).Secret.Name)
	if endpoint, whole = endpointOf(ledger.Remote.Pin, offered.ProxyURL, ptr.Deref(readRenewer(stored), kubeconfig.Login{}).ProxyURL); !whole {
		return errors.Join(errors.New("the target is behind a proxy, and no kubeconfig with its proxy-url can be read"), givenErr, storedErr)
	}
	return tryAt(ctx, connect, endpoint, token)
}

func tryAt(ctx context.Context, connector kube.Connector, endpoint cluster.Endpoint, token secret.Value) error {
	api, err := connect(connector, kubeconfig.Login{Endpoint: endpoint})
	if err != nil {
		return err
	}
	defer api.Close()
	return api.Login(ctx, token)
}
