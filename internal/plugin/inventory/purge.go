package inventory

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/capability/access"
	"github.com/latchkey-dev/latchkey/internal/capability/access/remote"
	"github.com/latchkey-dev/latchkey/internal/capability/invitation"
	"github.com/latchkey-dev/latchkey/internal/capability/node/approval"
	"github.com/latchkey-dev/latchkey/internal/engine/account"
	"github.com/latchkey-dev/latchkey/internal/engine/batch"
	"github.com/latchkey-dev/latchkey/internal/engine/credential"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/issuer/bootstrap"
	"github.com/latchkey-dev/latchkey/internal/issuer/satoken"
	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/kube/platform"
	"github.com/latchkey-dev/latchkey/internal/report/event"
	"github.com/latchkey-dev/latchkey/internal/report/reason"
)

// Left counts the records, ledgers, accounts, RBAC and bootstrap tokens that exist.
func (r Reader) Left(ctx context.Context) (int, error) {
	records, recordsErr := r.Records(ctx, "")
	ledgers, ledgersErr := r.Ledgers(ctx)
	tokens, tokensErr := r.bootstrapTokens(ctx)
	made, madeErr := r.made(ctx)
	return len(records) + len(ledgers) + len(tokens) + len(made), cmp.Or(recordsErr, ledgersErr, tokensErr, madeErr)
}

// made finds the accounts and RBAC in this cluster without their ledgers, which may be lost.
func (r Reader) made(ctx context.Context) (objects []unstructured.Unstructured, err error) {
	for capability, names := range map[v1alpha1.Capability]account.Namer{v1alpha1.CapabilityAccess: access.Names, v1alpha1.CapabilityInvitation: invitation.Names} {
		for _, kind := range account.Kinds {
			labelled, err := kube.List(ctx, r.API, kind, client.MatchingLabels{v1alpha1.LabelAccount: string(capability)})
			if err != nil {
				return nil, err
			}
			objects = append(objects, slices.DeleteFunc(labelled, func(object unstructured.Unstructured) bool {
				return !names.Genuine(account.Sight(&object), platform.Of(r.Home))
			})...)
		}
	}
	return objects, nil
}

func (r Reader) bootstrapTokens(ctx context.Context) ([]corev1.Secret, error) {
	var list corev1.SecretList
	err := r.API.List(ctx, &list, client.InNamespace(metav1.NamespaceSystem),
		client.MatchingLabels{v1alpha1.LabelManagedBy: v1alpha1.ManagedBy}, client.HasLabels{v1alpha1.LabelNodeGroup})
	return slices.DeleteFunc(list.Items, func(s corev1.Secret) bool { _, isToken := bootstrap.Sight(&s); return !isToken }), err
}

// Purge does what the hooks would if every source were deleted, and so removes
// only what they would. It works for a few seconds: call it until nothing is Left.
// With abandon it gives up on targets that cannot be cleaned, and returns what is left in them.
func (r Reader) Purge(ctx context.Context, abandon bool) (left []error, err error) {
	now, nowErr := r.API.Now(ctx)
	records, recordsErr := r.Records(ctx, "")
	ledgers, ledgersErr := r.Ledgers(ctx)
	tokens, tokensErr := r.bootstrapTokens(ctx)
	made, madeErr := r.made(ctx)
	if err := cmp.Or(nowErr, recordsErr, ledgersErr, tokensErr, madeErr); err != nil {
		return nil, err
	}
	quiet := slog.New(slog.DiscardHandler)
	run := &credential.Run{
		API: r.API, Events: event.Recorder{API: r.API, Log: quiet, Now: now}, Log: quiet, Now: now,
		Namespace: r.Home, Records: records, Final: true,
	}

	if on := platform.Of(r.Home); on.AccountsApart() {
		run.Revoke = satoken.Anchors{API: r.API, Namespace: on.AccountNamespace}.Revoke
	}

	var errs []error
	targets := map[string]record.Source{}
	for _, ledger := range ledgers {
		if ledger.Capability == v1alpha1.CapabilityRemote {
			targets[ledger.Source.Name] = ledger.Source
		} else if err := r.removeAccount(ctx, ledger); err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", ledger.Source, err))
		}
	}
	remotes := *run
	remotes.Records = map[record.Place]*credential.Anchor{}
	for place, rec := range records {
		if rec.Capability == v1alpha1.CapabilityRemote {
			targets[rec.Source.Name], remotes.Records[place] = rec.Source, rec
			delete(records, place)
		}
	}
	for _, source := range targets {
		remains, err := remote.Purge(ctx, &remotes, source, abandon)
		if remains != nil {
			left = append(left, fmt.Errorf("%s: %w", source, remains))
		}
		if err != nil {
			errs = append(errs, fmt.Errorf("%s: %w. To go on without its target, pass --abandon", source, err))
		}
	}

	run.Wanted = func(context.Context, record.ID) (bool, error) { return false, nil }
	var jobs []batch.Job
	for _, token := range tokens {
		jobs = append(jobs, batch.Job{Do: func(ctx context.Context) { _ = kube.Destroy(ctx, r.API, &token) }})
	}
	for _, object := range made {
		errs = append(errs, kube.Destroy(ctx, r.API, &object))
	}
	for _, stuck := range run.Reconcile(ctx, nil, jobs...) {
		errs = append(errs, stuck.Problem)
	}
	return left, errors.Join(errs...)
}

// DenyPending denies every certificate request that a join token has left, since
// other approvers could grant it once the admission policy is gone.
func (r Reader) DenyPending(ctx context.Context) error {
	approver := approval.Approver{API: r.API, Events: event.Recorder{API: r.API, Log: slog.New(slog.DiscardHandler)}}
	approver.Trace = func(context.Context, string, []string) (approval.Holder, error) {
		return approval.Holder{Refusal: reason.TokenNotLive.Because("every join token was purged")}, nil
	}
	for before := math.MaxInt; ; {
		requests, _, err := approval.List(ctx, r.API, time.Time{})
		left := slices.DeleteFunc(requests, func(request approval.Request) bool { return !approval.Pending(&request) })
		switch {
		case err != nil || len(left) == 0:
			return err
		case len(left) >= before:
			return fmt.Errorf("certificate request %s is still pending, and could not be denied: deny or delete it", left[0].Name)
		}
		if approver.Events.Now, err = r.API.Now(ctx); err != nil {
			return err
		}
		if err := approver.Serve(ctx); err != nil {
			return err
		}
		before = len(left)
	}
}

func (r Reader) removeAccount(ctx context.Context, ledger record.Ledger) error {
	book, err := account.Open(ctx, r.API, r.Home, ledger.Capability, ledger.Source)
	if err != nil {
		return err
	}
	return book.Dissolve(ctx)
}
