package inventory

import (
	"context"
	"errors"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/cluster"
	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/kubeconfig"
	"github.com/latchkey-dev/latchkey/internal/record"
	"github.com/latchkey-dev/latchkey/internal/satoken"
	"github.com/latchkey-dev/latchkey/internal/secret"
)

// Works tries a token of a capability's where it is meant to be used. An error is no verdict.
// That it fails says nothing unless the token is known to be from this cluster: see Try.
func (r Reader) Works(ctx context.Context, capability v1alpha1.Capability, token secret.Value) (bool, error) {
	claims, _ := satoken.ReadClaims(token)
	api := r.API
	switch capability {
	case v1alpha1.CapabilityWorkload:
		review := &authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{Token: token.Reveal(), Audiences: claims.Audiences}}
		err := api.Create(ctx, review)
		if apierrors.IsForbidden(err) {
			return false, r.unlessDead(ctx, claims)
		}
		return review.Status.Authenticated, err
	case v1alpha1.CapabilityRemote:
		ledger, err := r.ledgerOf(ctx, claims)
		if err != nil {
			return false, err
		}
		// The address comes from Latchkey's own record, never from a Secret or a file that another could write.
		bundle, _ := cluster.ParseBundle(ledger.Target.CA)
		endpoint := cluster.Endpoint{Server: ledger.Target.Server, TLSServerName: ledger.Target.TLSServerName, CA: bundle}
		if endpoint.Server == "" {
			return false, errors.New("the token's cluster is not known")
		}
		if api, err = kube.Connect(kubeconfig.Login{Endpoint: endpoint}.Config()); err != nil {
			return false, err
		}
		defer api.Close()
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	err := api.Login(ctx, token)
	if apierrors.IsUnauthorized(err) {
		return false, nil
	}
	return err == nil, err
}

// unlessDead is for a tenant, who may not make a TokenReview. A token whose record
// has been replaced is certainly dead. Of any other, nothing can be said.
func (r Reader) unlessDead(ctx context.Context, claims satoken.Claims) error {
	if claims.Kubernetes.Secret.Name == "" {
		return ErrNoReview
	}
	stored, err := kube.Find[corev1.Secret](ctx, r.API, claims.Kubernetes.Namespace, claims.Kubernetes.Secret.Name)
	if err != nil || stored == nil || stored.UID != claims.Kubernetes.Secret.UID {
		return err
	}
	return ErrNoReview
}

// ErrNoReview is the lack of the right that it takes to try a workload token.
var ErrNoReview = errors.New("trying a token for another audience needs the right to create tokenreviews")

func (r Reader) ledgerOf(ctx context.Context, claims satoken.Claims) (record.Ledger, error) {
	ledgers, err := r.Ledgers(ctx)
	for _, ledger := range ledgers {
		if ledger.Target.Namespace != "" && ledger.Target.Namespace == claims.Kubernetes.Namespace {
			return ledger, nil
		}
	}
	return record.Ledger{}, err
}
