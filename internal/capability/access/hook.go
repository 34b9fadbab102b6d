package access

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/binding"
	"github.com/latchkey-dev/latchkey/internal/binding/watch"
	"github.com/latchkey-dev/latchkey/internal/capability"
	"github.com/latchkey-dev/latchkey/internal/capability/access/login"
	"github.com/latchkey-dev/latchkey/internal/engine/account"
	"github.com/latchkey-dev/latchkey/internal/engine/admission"
	"github.com/latchkey-dev/latchkey/internal/engine/credential"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/engine/rotation"
	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/kube/annotation"
	"github.com/latchkey-dev/latchkey/internal/report/reason"
	"github.com/latchkey-dev/latchkey/internal/source"
)

// hook keeps the account, the bindings, the outputs and the logins of each ClusterAccess to this cluster.
var hook = capability.Hook{
	Name:     "cluster-access",
	Bindings: slices.Concat(watch.ClusterBindings, login.Bindings, []binding.Watch{roles, clusterRoles, argoOutputs}),
	Handle:   serve,
}

var (
	// Local watches the accesses to this cluster.
	Local = binding.Binding[Object]{
		Name: "cluster-accesses", Kind: Kind.Best(), Limit: source.Limit,
		Reads: append(Reads(Kind), binding.Annotation(v1alpha1.AnnotationAbandon), ".metadata.finalizers"),
		Filter: func(object *unstructured.Unstructured) (Object, bool) {
			filtered := ObjectOf(object)
			return filtered, filtered.Spec.Target == nil && !filtered.Deleting
		},
	}
	roles        = binding.Binding[record.Ref]{Name: "roles", Kind: kube.RBAC(account.Role), Filter: filterRole}
	clusterRoles = binding.Binding[record.Ref]{Name: "cluster-roles", Kind: kube.RBAC(account.ClusterRole), Filter: filterRole}
)

// Reads is what a filter reads of either kind of access. That leaves out the last login, so that logins start no run.
func Reads(kind kube.Kind) binding.Reads {
	reads := source.Reads(kind, binding.Annotation(v1alpha1.AnnotationAdmitted))
	reads[slices.Index(reads, ".status")] = ".status | .observedGeneration, .conditions, .account, .outputs, .logins, .target"
	return reads
}

// Shown is a status as a snapshot keeps it.
func Shown(status v1alpha1.ClusterAccessStatus) v1alpha1.ClusterAccessStatus {
	status.LastLogin = nil
	return status
}

// Object is a ClusterAccess as a snapshot keeps it.
type Object struct {
	source.Object
	Candidate  admission.Candidate
	Generation int64
	Spec       v1alpha1.ClusterAccessSpec
	Status     v1alpha1.ClusterAccessStatus

	Deleting, HasFinalizer, Abandoned bool
}

// ObjectOf is the filter for a ClusterAccess.
func ObjectOf(object *unstructured.Unstructured) Object {
	filtered := Object{
		Object:       source.Of(object),
		Generation:   object.GetGeneration(),
		Deleting:     object.GetDeletionTimestamp() != nil,
		HasFinalizer: slices.Contains(object.GetFinalizers(), v1alpha1.FinalizerTarget),
	}
	filtered.Abandoned, _ = annotation.Flag(object.GetAnnotations(), v1alpha1.AnnotationAbandon, false)
	var typed v1alpha1.ClusterAccess
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &typed); err != nil {
		filtered.Problem = reason.InvalidSpec.Because("correct the spec: %v", err)
	}
	filtered.Spec, filtered.Status, filtered.Candidate = typed.Spec, Shown(typed.Status), admission.CandidateOf(object, typed.Spec)
	return filtered
}

func filterRole(object *unstructured.Unstructured) (record.Ref, bool) {
	return record.RefOf(object), true
}

func serve(ctx context.Context, p *capability.Pass) (credential.Statuses, error) {
	var accesses []Access
	var logins []login.Logins
	var plans []account.Plan
	known, gateway := sets.New(append(roles.All(p.Input), clusterRoles.All(p.Input)...)...), login.GatewayOf(p)
	for object, desired := range capability.Desires(p, Local.All(p.Input)) {
		a, user := Admit(p, object, desired), Account(object.Source, p.AccountNamespace)
		for _, grant := range a.Spec.Grants {
			if !known.Has(Role(grant)) {
				a.MissingRoles = append(a.MissingRoles, Role(grant))
			}
		}
		asked := gateway.Logins(a.AsksForLogins(user))
		accesses, logins, plans = append(accesses, a), append(logins, asked), append(plans, asked.AddTo(a.Plan(p.View.Now, user)))
	}
	results := p.ReconcileAccounts(ctx, plans)

	var requests []credential.Request
	address := LocalAddress(watch.Cluster(p.Input))
	for i := range accesses {
		a := &accesses[i]
		a.Account = results[a.Source]
		a.Logins = logins[i].State(plans[i], a.Account)
		requests = append(requests, a.Requests(p.View, p.Issuer(a.Account.Account), address)...)
	}
	return Conclude(ctx, p, accesses, results, requests, reportDuplicates(p, address)...)
}

// Admit returns what an object asks for and may have.
func Admit(p *capability.Pass, object Object, desired rotation.Desired) Access {
	if object.Spec.ExpiresAt != nil {
		desired.Deadline = rotation.Storable(object.Spec.ExpiresAt.Time)
	}
	a := Access{Capability: p.View.Capability, Source: object.Source, Spec: object.Spec, generation: object.Generation, shown: object.Status}
	a.Desired, a.Admitted = p.Admit(object.Source, object.Candidate, desired)
	return a
}
