package invitation

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/binding"
	"github.com/latchkey-dev/latchkey/internal/binding/watch"
	"github.com/latchkey-dev/latchkey/internal/capability"
	"github.com/latchkey-dev/latchkey/internal/engine/account"
	"github.com/latchkey-dev/latchkey/internal/engine/admission"
	"github.com/latchkey-dev/latchkey/internal/engine/batch"
	"github.com/latchkey-dev/latchkey/internal/engine/credential"
	"github.com/latchkey-dev/latchkey/internal/engine/rotation"
	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/report/reason"
	"github.com/latchkey-dev/latchkey/internal/source"
)

// hook keeps the account, the rights and the values of each ClusterInvitation until its deadline.
var hook = capability.Hook{
	Name:     "invitations",
	Bindings: slices.Concat(watch.ClusterBindings, registrations.Bindings(), []binding.Watch{namespaces}),
	Handle:   serve,
}

var (
	invitations = binding.Binding[invite]{
		Name: "invitations", Kind: Kind.Best(), Limit: source.Limit, Filter: filterInvitation,
		Reads: source.Reads(Kind, append(trackingReads(),
			binding.Annotation(v1alpha1.AnnotationAdmitted), binding.Annotation(v1alpha1.AnnotationStartedAt), binding.Version)...),
	}
	namespaces = binding.Binding[string]{Name: "namespaces", Kind: kube.Namespace, Filter: binding.Name}

	registrations = binding.Optional[ClusterRegistration]{Kind: RegistrationKind, Binding: binding.Binding[ClusterRegistration]{
		// No selector finds those of an agent before Fleet 0.16, which sets no label.
		Name: "cluster-registrations", Limit: source.Limit, Filter: clusterRegistrationOf,
		Reads: binding.Reads{binding.Label(LabelTokenName), fmt.Sprintf(".spec.clusterLabels[%q]", v1alpha1.LabelInvitation)},
	}}
)

type invite struct {
	source.Object
	Candidate admission.Candidate
	Stored    Stored
}

func filterInvitation(object *unstructured.Unstructured) (invite, bool) {
	filtered := invite{Object: source.Of(object)}
	var typed v1alpha1.ClusterInvitation
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &typed); err != nil {
		filtered.Problem = reason.InvalidSpec.Because("correct the invitation: %v", err)
	}
	filtered.Stored, filtered.Candidate = StoredOf(&typed), admission.CandidateOf(object, typed.Spec)
	return filtered, object.GetDeletionTimestamp() == nil
}

func serve(ctx context.Context, p *capability.Pass) (credential.Statuses, error) {
	fleet, err := findFleet(ctx, p.Input)
	if err != nil {
		return nil, err
	}
	var all []Invitation
	var plans []account.Plan
	holders := tokenNames{}
	for object, desired := range capability.Desires(p, invitations.All(p.Input)) {
		desired, admitted := p.Admit(object.Source, object.Candidate, desired)
		desired.Stops.Add(rotation.NoIdentity, holders.take(object.Source))
		one := fleet.Invite(object.Source, object.Stored, desired, admitted)
		all, plans = append(all, one), append(plans, one.Plan(p.View, p.AccountNamespace))
	}
	results := p.ReconcileAccounts(ctx, plans)

	requests := make([]credential.Request, len(all))
	for i := range all {
		all[i].Account = results[all[i].Source]
		requests[i] = all[i].Request(p)
	}
	statuses := p.NewRun().Reconcile(ctx, requests)

	var jobs []batch.Job
	for _, one := range all {
		jobs = append(jobs, one.Advance(ctx, p.View, statuses[p.ID(one.Source)])...)
	}
	batch.Brief.Run(ctx, p.Log, jobs)
	return statuses, nil
}

func findFleet(ctx context.Context, in *binding.Input) (*Fleet, error) {
	registered, err := registrations.All(ctx, in)
	fleet := &Fleet{
		Settings:        in.Settings.Invitations,
		SettingsInvalid: in.Settings.Problem != nil,
		Kind:            binding.Definition(RegistrationKind).One(in),
		Answering:       slices.Contains(namespaces.All(in), in.Settings.Invitations.SystemRegistrationNamespace),
		Registrations:   byInvitation(registered),
	}
	fleet.Endpoint, fleet.NoAddress = watch.Cluster(in).External("")
	return fleet, err
}
