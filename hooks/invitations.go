package hooks

import (
	"cmp"
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	hook "github.com/latchkey-dev/latchkey/internal/binding"
	"github.com/latchkey-dev/latchkey/internal/capability/invitation"
	"github.com/latchkey-dev/latchkey/internal/engine/account"
	"github.com/latchkey-dev/latchkey/internal/engine/admission"
	"github.com/latchkey-dev/latchkey/internal/engine/batch"
	"github.com/latchkey-dev/latchkey/internal/engine/credential"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/report/reason"
	"github.com/latchkey-dev/latchkey/internal/settings"
)

// Invitations keeps the account, the rights and the values of each ClusterInvitation until its deadline.
var Invitations = hook.Hook{
	Name: "invitations",
	Bindings: slices.Concat(hook.ClusterBindings, hook.CredentialBindings(v1alpha1.CapabilityInvitation), hook.AccountBindings(v1alpha1.CapabilityInvitation),
		guests.Bindings(), []hook.Watch{namespaces, hook.Guard(invitation.Guarded).Enforcement(), invitations}),
	Handle: serveInvitations,
}

var (
	invitations = hook.Binding[invite]{
		Name: "invitations", Kind: v1alpha1.GroupVersion.WithKind(invitation.Guarded.Kind), Limit: hook.RequesterLimit, Filter: filterInvitation,
		Reads: hook.RequesterReads(hook.Annotation(v1alpha1.AnnotationAdmitted), hook.Annotation(v1alpha1.AnnotationStartedAt),
			hook.Version, ".spec", ".status"),
	}
	namespaces = hook.Binding[string]{Name: "namespaces", Kind: kube.Namespace, Filter: hook.Name}

	guests = hook.Optional[invitation.Guest]{Kind: kube.ClusterRegistration, Binding: hook.Binding[invitation.Guest]{
		Name: "cluster-registrations", Labels: hook.Labelled(invitation.LabelTokenName, ""),
		Reads: hook.Reads{hook.Label(invitation.LabelTokenName)}, Filter: invitation.GuestOf,
	}}
)

type invite struct {
	hook.Requester
	Candidate admission.Candidate
	Stored    invitation.Stored
}

func filterInvitation(object *unstructured.Unstructured) (invite, bool) {
	filtered := invite{Requester: hook.RequesterOf(object)}
	var typed v1alpha1.ClusterInvitation
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &typed); err != nil {
		filtered.Problem = reason.InvalidSpec.Because("correct the invitation: %v", err)
	}
	filtered.Stored, filtered.Candidate = invitation.StoredOf(&typed), admission.CandidateOf(object, typed.Spec)
	filtered.TTL, filtered.RenewBefore = settings.Field{Name: "spec.ttl", Text: string(typed.Spec.TTL)}, settings.Field{}
	return filtered, object.GetDeletionTimestamp() == nil
}

func serveInvitations(ctx context.Context, in *hook.Input) error {
	run, err := in.Start(ctx, v1alpha1.CapabilityInvitation)
	if err != nil {
		return err
	}
	fleet, err := findFleet(ctx, in)
	if err != nil {
		return err
	}
	accounts := in.Accounts(run, v1alpha1.CapabilityInvitation, invitation.Names)
	accounts.Exists = invitations.Exists(in.API)
	run.Wanted = func(ctx context.Context, id record.ID) (bool, error) { return accounts.Exists(ctx, id.Source) }

	all := admitInvitations(ctx, in, fleet, accounts)
	plans, requests := make([]account.Plan, len(all)), make([]credential.Request, len(all))
	for i, one := range all {
		plans[i] = one.Plan(run, in.AccountNamespace)
	}
	for i, result := range accounts.Reconcile(ctx, plans) {
		all[i].Account = result
		requests[i] = all[i].Request(run, accounts.Issuer(result.Account))
	}
	statuses := run.Reconcile(ctx, requests)
	in.Report(run.Now, statuses)

	var jobs []batch.Job
	for i, one := range all {
		jobs = append(jobs, one.Advance(run, statuses[i])...)
	}
	batch.RunBriefly(ctx, jobs)
	return nil
}

func findFleet(ctx context.Context, in *hook.Input) (*invitation.Fleet, error) {
	registered, err := guests.All(ctx, in)
	fleet := &invitation.Fleet{
		Settings:        in.Settings.Invitations,
		SettingsInvalid: in.Settings.Problem != nil,
		Kind:            hook.Definition(kube.ClusterRegistration).One(in),
		Answering:       slices.Contains(namespaces.All(in), in.Settings.Invitations.SystemRegistrationNamespace),
		Guests:          invitation.ListGuests(registered),
	}
	fleet.Endpoint, fleet.NoAddress = in.Cluster().External("")
	return fleet, err
}

func admitInvitations(ctx context.Context, in *hook.Input, fleet *invitation.Fleet, accounts account.Local) (all []invitation.Invitation) {
	gate := invitation.Guarded.Gate(ctx, in.API, hook.Guard(invitation.Guarded).Enforcement().One(in))
	lifetimes, quota, safety := in.Settings.InvitationPolicy(), in.Quota(), in.AccountSafety(accounts.Now)
	for _, object := range hook.OldestFirst(invitations.All(in)) {
		admitted, refused := gate.Admit(object.Candidate, accounts.Ledgers[object.Source.String()].Admitted)
		if excess := quota.Take(object.Source); excess != nil {
			admitted, refused = "", excess
		}
		terms := object.Request(lifetimes)
		terms.Hold = cmp.Or(refused, terms.Hold)
		terms, admitted = in.SettingsSafety().Restrict(safety.Restrict(terms, admitted))
		all = append(all, fleet.Invite(object.Source, object.Stored, terms, admitted))
	}
	return all
}
