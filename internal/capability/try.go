package capability

import (
	"context"
	"errors"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/latchkey-dev/latchkey/internal/issuer/satoken"
	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/kube/secret"
)

// TryFunc uses a token where it is meant to be used. An error is no verdict.
type TryFunc func(context.Context, Cluster, secret.Value) (works bool, err error)

// ErrNoReview is the lack of the right that it takes to try a token for another audience.
var ErrNoReview = errors.New("trying a token for another audience needs the right to create tokenreviews")

// TryLogin is the Try of tokens that log in to this cluster.
func TryLogin(ctx context.Context, c Cluster, token secret.Value) (bool, error) {
	return LoggedIn(c.API.Login(ctx, token))
}

// LoggedIn turns the outcome of a login into that of a Try.
func LoggedIn(err error) (bool, error) {
	if apierrors.IsUnauthorized(err) {
		return false, nil
	}
	return err == nil, err
}

// TryReview is the Try of ServiceAccount tokens for other audiences.
func TryReview(ctx context.Context, c Cluster, token secret.Value) (bool, error) {
	claims, _ := satoken.ReadClaims(token)
	review := &authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{Token: token.Reveal(), Audiences: claims.Audiences}}
	err := c.API.Create(ctx, review)
	if apierrors.IsForbidden(err) {
		return false, unlessDead(ctx, c.API, claims)
	}
	return review.Status.Authenticated, err
}

// unlessDead is for a tenant, who may not make a TokenReview. A token whose record
// has been replaced is certainly dead. Of any other, nothing can be said.
func unlessDead(ctx context.Context, api client.Reader, claims satoken.Claims) error {
	if claims.Kubernetes.Secret.Name == "" {
		return ErrNoReview
	}
	stored, err := kube.Find[corev1.Secret](ctx, api, claims.Kubernetes.Namespace, claims.Kubernetes.Secret.Name)
	if err != nil || stored == nil || stored.UID != claims.Kubernetes.Secret.UID {
		return err
	}
	return ErrNoReview
}
