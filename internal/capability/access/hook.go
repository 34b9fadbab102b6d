package access

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/binding"
	"github.com/latchkey-dev/latchkey/internal/binding/watch"
	"github.com/latchkey-dev/latchkey/internal/capability"
	"github.com/latchkey-dev/latchkey/internal/engine/account"
	"github.com/latchkey-dev/latchkey/internal/engine/admission"
	"github.com/latchkey-dev/latchkey/internal/engine/credential"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/engine/rotation"
	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/kube/annotation"
	"github.com/latchkey-dev/latchkey/internal/report/condition"
	"github.com/latchkey-dev/latchkey/internal/report/reason"
	"github.com/latchkey-dev/latchkey/internal/report/status"
	"github.com/latchkey-dev/latchkey/internal/source"
)

// hook keeps the account, the bindings and the outputs of each ClusterAccess to this cluster.
var hook = capability.Hook{
	Name:     "cluster-access",
	Bindings: slices.Concat(watch.ClusterBindings, []binding.Watch{roles, clusterRoles, argoOutputs}),
	Handle:   serve,
}

var (
	// Local watches the accesses to this cluster.
	Local = binding.Binding[Object]{
		Name: "cluster-accesses", Kind: Kind.Best(), Limit: source.Limit,
		Reads: source.Reads(Kind, binding.Annotation(v1alpha1.AnnotationAdmitted), binding.Annotation(v1alpha1.AnnotationAbandon),
			".metadata.finalizers"),
		Filter: func(object *unstructured.Unstructured) (Object, bool) {
			filtered := ObjectOf(object)
			return filtered, filtered.Spec.Target == nil && !filtered.Deleting
		},
	}
	roles        = binding.Binding[record.Ref]{Name: "roles", Kind: kube.RBAC(account.Role), Filter: filterRole}
	clusterRoles = binding.Binding[record.Ref]{Name: "cluster-roles", Kind: kube.RBAC(account.ClusterRole), Filter: filterRole}
)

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
	filtered.Spec, filtered.Status, filtered.Candidate = typed.Spec, typed.Status, admission.CandidateOf(object, typed.Spec)
	return filtered
}

func filterRole(object *unstructured.Unstructured) (record.Ref, bool) {
	return record.RefOf(object), true
}

func serve(ctx context.Context, p *capability.Pass) (credential.Statuses, error) {
	var accesses []Access
	var plans []account.Plan
	for object, desired := range capability.Desires(p, Local.All(p.Input)) {
		a := Admit(p, object, desired)
		accesses, plans = append(accesses, a), append(plans, a.Plan(p.View.Now, Account(a.Source, p.AccountNamespace)))
	}
	results := p.ReconcileAccounts(ctx, plans)

	var requests []credential.Request
	known, address := sets.New(append(roles.All(p.Input), clusterRoles.All(p.Input)...)...), LocalAddress(watch.Cluster(p.Input))
	for i := range accesses {
		a := &accesses[i]
		a.Account = results[a.Source]
		for _, grant := range a.Spec.Grants {
			if !known.Has(Role(grant)) {
				a.MissingRoles = append(a.MissingRoles, Role(grant))
			}
		}
		requests = append(requests, a.Requests(p.View, p.Issuer(a.Account.Account), address)...)
	}
	Arbitrate(p.View, requests).Hold(requests)
	statuses := p.NewRun().Reconcile(ctx, requests, reportDuplicates(p, address)...)
	return statuses, writeStatuses(ctx, p, accesses, statuses)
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

func writeStatuses(ctx context.Context, p *capability.Pass, accesses []Access, statuses credential.Statuses) (err error) {
	send := p.CollectedStatus()
	external, noAddress := watch.Cluster(p.Input).External("")
	trust := sync.OnceValues(func() (metav1.ConditionStatus, reason.Note) {
		// Short, because many clusters drop connections from inside to their own external address.
		return Trust(ctx, p.Connect, external, 500*time.Millisecond)
	})
	for _, a := range accesses {
		outputs := a.OutputStatuses(statuses)
		if a.Outdated(outputs) {
			p.View.Skipped(ctx, a.Source, "its status would be about an earlier spec")
			continue
		}
		conditions := condition.From(a.shown.Conditions, a.generation, p.View.Now)
		next := a.Status(conditions, a.generation, outputs, a.Account.Problem)
		usesExternal := slices.ContainsFunc(a.Spec.Outputs, func(o v1alpha1.Output) bool { return Server(o) == v1alpha1.ServerExternal })
		unchecked := meta.FindStatusCondition(next.Conditions, v1alpha1.ConditionServerTrusted) == nil
		if !usesExternal || noAddress != nil {
			conditions.Drop(v1alpha1.ConditionServerTrusted)
		} else if unchecked || !equality.Semantic.DeepEqual(next, a.shown) || rotation.VerifyDue("trust", p.View.VerifyInterval, p.View.Now) {
			verdict, why := trust()
			conditions.Put(v1alpha1.ConditionServerTrusted, verdict, why)
		}
		next.Conditions = conditions.Conditions
		err = errors.Join(err, status.Write(ctx, send, a.Source.Reference(), a.shown, next))
	}
	return err
}
