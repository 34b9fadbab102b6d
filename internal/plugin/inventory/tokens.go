package inventory

import (
	"context"
	"errors"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/capability/access/remote"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/issuer/satoken"
	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/kube/secret"
)

// Works tries a token of a capability's where it is meant to be used. An error is no verdict.
// That it fails says nothing unless the token is known to be from this cluster: see Try.
func (r Reader) Works(ctx context.Context, capability v1alpha1.Capability, token secret.Value) (bool, error) {
	claims, _ := satoken.ReadClaims(token)
	ctx, cancel := context.WithTimeout(ctx, 15*time.Second)
	defer cancel()
	var err error
	switch capability {
	case v1alpha1.CapabilityWorkload:
		review := &authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{Token: token.Reveal(), Audiences: claims.Audiences}}
		err := r.API.Create(ctx, review)
		if apierrors.IsForbidden(err) {
			return false, r.unlessDead(ctx, claims)
		}
		return review.Status.Authenticated, err
	case v1alpha1.CapabilityRemote:
		var ledger record.Ledger
		if ledger, err = r.ledgerOf(ctx, claims); err != nil {
			return false, err
		}
		err = remote.Try(ctx, r.API, r.Home, ledger, token)
	default:
		err = r.API.Login(ctx, token)
	}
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
