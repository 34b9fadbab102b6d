package node

import (
	"context"
	"fmt"
	"log/slog"
	"math"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/latchkey-dev/latchkey/internal/capability"
	"github.com/latchkey-dev/latchkey/internal/capability/node/approval"
	"github.com/latchkey-dev/latchkey/internal/issuer/bootstrap"
	"github.com/latchkey-dev/latchkey/internal/report/event"
	"github.com/latchkey-dev/latchkey/internal/report/reason"
)

func tokenSecrets(ctx context.Context, c capability.Cluster) (tokens []client.Object, err error) {
	var list corev1.SecretList
	err = c.API.List(ctx, &list, client.InNamespace(metav1.NamespaceSystem), client.MatchingLabelsSelector{Selector: joinTokens.Spec().Selector()})
	for _, found := range list.Items {
		if _, isToken := bootstrap.TokenOf(&found); isToken {
			tokens = append(tokens, &found)
		}
	}
	return tokens, err
}

// denyPending denies every certificate request that a join token has left, since
// other approvers could grant it once the admission policy is gone.
func denyPending(ctx context.Context, c capability.Cluster) error {
	purged := func(context.Context, string, []string) (approval.Holder, error) {
		return approval.Holder{Refusal: reason.TokenNotLive.Because("every join token was purged")}, nil
	}
	approver := approval.Approver{API: c.API, Events: event.Recorder{API: c.API, Log: slog.New(slog.DiscardHandler)}, Trace: purged}
	for before := math.MaxInt; ; {
		requests, _, err := approval.List(ctx, c.API, time.Time{})
		left := slices.DeleteFunc(requests, func(request approval.CSR) bool { return !approval.Pending(&request) })
		switch {
		case err != nil || len(left) == 0:
			return err
		case len(left) >= before:
			return fmt.Errorf("certificate request %s is still pending, and could not be denied: deny or delete it", left[0].Name)
		}
		if approver.Events.Now, err = c.API.Now(ctx); err != nil {
			return err
		}
		if err := approver.Serve(ctx); err != nil {
			return err
		}
		before = len(left)
	}
}
