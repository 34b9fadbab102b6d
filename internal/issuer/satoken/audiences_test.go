package satoken

import (
	"context"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/kube/secret"
	"github.com/latchkey-dev/latchkey/internal/report/reason"
)

// server passes every review, and lets the audience "api" log in.
type server struct{ kube.API }

func (server) Create(_ context.Context, review client.Object, _ ...client.CreateOption) error {
	review.(*authenticationv1.TokenReview).Status.Authenticated = true
	return nil
}

func (server) Login(_ context.Context, token secret.Value) error {
	if claims, _ := ReadClaims(token); !slices.Contains(claims.Audiences, "api") {
		return apierrors.NewUnauthorized("")
	}
	return nil
}

func TestOneTenantsTokenDecidesNothingForAnothers(t *testing.T) {
	tokenFor := func(audiences string) secret.Value {
		return secret.New(webToken("RS256", `{"aud":`+audiences+`}`, "c2ln"))
	}
	issuer := ForAudiences{Issuer: Issuer{API: server{}}, Audiences: []string{"istio-ca"}, Trials: &Trials{}}
	require.True(t, reason.APICredential.In(issuer.Verify(t.Context(), record.Stored{}, tokenFor(`["istio-ca","api"]`))))
	require.NoError(t, issuer.Verify(t.Context(), record.Stored{}, tokenFor(`"istio-ca"`)))
}
