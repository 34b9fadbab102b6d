package hooks

import (
	"cmp"
	"context"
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
	hook "github.com/latchkey-dev/latchkey/internal/binding"
	"github.com/latchkey-dev/latchkey/internal/capability/access"
	"github.com/latchkey-dev/latchkey/internal/engine/account"
	"github.com/latchkey-dev/latchkey/internal/engine/admission"
	"github.com/latchkey-dev/latchkey/internal/engine/credential"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/engine/rotation"
	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/kube/annotation"
	"github.com/latchkey-dev/latchkey/internal/report/condition"
	"github.com/latchkey-dev/latchkey/internal/report/reason"
	"github.com/latchkey-dev/latchkey/internal/settings"
)

// ClusterAccess keeps the account, the bindings and the outputs of each ClusterAccess to this cluster.
var ClusterAccess = hook.Hook{
	Name: "cluster-access",
	Bindings: slices.Concat(hook.ClusterBindings, hook.CredentialBindings(v1alpha1.CapabilityAccess), hook.AccountBindings(v1alpha1.CapabilityAccess),
		[]hook.Watch{roles, clusterRoles, hook.Guard(access.Guarded).Enforcement(), localAccesses}),
	Handle: serveClusterAccess,
}

var (
	localAccesses = hook.Binding[clusterAccess]{
		Name: "cluster-accesses", Kind: v1alpha1.GroupVersion.WithKind(access.Guarded.Kind), Limit: hook.RequesterLimit,
		Reads: hook.RequesterReads(hook.Annotation(v1alpha1.AnnotationAdmitted), hook.Annotation(v1alpha1.AnnotationAbandon),
			".metadata.finalizers", ".spec", ".status"),
		Filter: func(object *unstructured.Unstructured) (clusterAccess, bool) {
			filtered := filterClusterAccess(object)
			return filtered, filtered.Spec.Target == nil && !filtered.Deleting
		},
	}
	roles        = hook.Binding[record.Ref]{Name: "roles", Kind: kube.RBAC(account.Role), Filter: filterRole}
	clusterRoles = hook.Binding[record.Ref]{Name: "cluster-roles", Kind: kube.RBAC(account.ClusterRole), Filter: filterRole}
)

type clusterAccess struct {
	hook.Requester
	Candidate  admission.Candidate
	Generation int64
	Spec       v1alpha1.ClusterAccessSpec
	Status     v1alpha1.ClusterAccessStatus

	Deleting, Held, Abandoned bool
}

func filterClusterAccess(object *unstructured.Unstructured) clusterAccess {
	filtered := clusterAccess{
		Requester:  hook.RequesterOf(object),
		Generation: object.GetGeneration(),
		Deleting:   object.GetDeletionTimestamp() != nil,
		Held:       slices.Contains(object.GetFinalizers(), v1alpha1.FinalizerTarget),
	}
	filtered.Abandoned, _ = annotation.Flag(object.GetAnnotations(), v1alpha1.AnnotationAbandon, false)
	var typed v1alpha1.ClusterAccess
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &typed); err != nil {
		filtered.Problem = reason.InvalidSpec.Because("correct the spec: %v", err)
	}
	filtered.Spec, filtered.Status, filtered.Candidate = typed.Spec, typed.Status, admission.CandidateOf(object, typed.Spec)
	filtered.TTL = settings.Field{Name: "spec.ttl", Text: string(typed.Spec.TTL)}
	filtered.RenewBefore = settings.Field{Name: "spec.renewBefore", Text: string(typed.Spec.RenewBefore)}
	return filtered
}

func filterRole(object *unstructured.Unstructured) (record.Ref, bool) {
	return record.RefOf(object), true
}

func serveClusterAccess(ctx context.Context, in *hook.Input) error {
	run, err := in.Start(ctx, v1alpha1.CapabilityAccess)
	if err != nil {
		return err
	}
	accounts := in.Accounts(run, v1alpha1.CapabilityAccess, access.Names)
	accounts.Exists = localAccesses.Exists(in.API)
	run.Wanted = func(ctx context.Context, id record.ID) (bool, error) {
		object, found, err := localAccesses.Live(ctx, in.API, "", id.Source.Name)
		return found && access.Publishes(object.Spec, id.Secret), err
	}

	objects := hook.OldestFirst(localAccesses.All(in))
	accesses := admit(ctx, in, v1alpha1.CapabilityAccess, objects, accounts.Ledgers)
	plans, safety := make([]account.Plan, len(accesses)), in.AccountSafety(run.Now)
	for i := range accesses {
		a := &accesses[i]
		a.Terms, a.Admitted = safety.Restrict(a.Terms, a.Admitted)
		plans[i] = a.Plan(run, access.Account(a.Source, in.AccountNamespace))
	}
	var requests []credential.Request
	known, address := sets.New(append(roles.All(in), clusterRoles.All(in)...)...), access.LocalAddress(in.Cluster())
	for i, result := range accounts.Reconcile(ctx, plans) {
		a := &accesses[i]
		a.Account = result
		for _, grant := range a.Spec.Grants {
			if !known.Has(access.Role(grant)) {
				a.MissingRoles = append(a.MissingRoles, access.Role(grant))
			}
		}
		requests = append(requests, a.Requests(run, accounts.Issuer(result.Account), address)...)
	}
	access.Arbitrate(run, requests).Hold(requests)
	statuses := run.Reconcile(ctx, requests)
	in.Report(run.Now, statuses)
	reportLocalAccess(ctx, in, run, objects, accesses, statuses)
	return nil
}

// admit returns what each object asks for and may have.
func admit(ctx context.Context, in *hook.Input, capability v1alpha1.Capability, objects []clusterAccess, ledgers map[string]record.Ledger) []access.Access {
	gate := access.Guarded.Gate(ctx, in.API, hook.Guard(access.Guarded).Enforcement().One(in))
	accesses, lifetimes := make([]access.Access, len(objects)), in.Settings.AccessPolicy()
	for i, object := range objects {
		a := access.Access{Capability: capability, Source: object.Source, Spec: object.Spec, Terms: object.Request(lifetimes)}
		if object.Spec.ExpiresAt != nil {
			a.Terms.Deadline = rotation.Storable(object.Spec.ExpiresAt.Time)
		}
		var unadmitted *reason.Problem
		a.Admitted, unadmitted = gate.Admit(object.Candidate, ledgers[a.Source.String()].Admitted)
		a.Terms.Hold = cmp.Or(unadmitted, a.Terms.Hold)
		a.Terms, a.Admitted = in.SettingsSafety().Restrict(a.Terms, a.Admitted)
		accesses[i] = a
	}
	return accesses
}

func reportLocalAccess(ctx context.Context, in *hook.Input, run *credential.Run, objects []clusterAccess, accesses []access.Access, statuses []credential.Status) {
	external, noAddress := in.Cluster().External("")
	trust := sync.OnceValues(func() (metav1.ConditionStatus, *reason.Problem) {
		// Short, because many clusters drop connections from inside to their own external address.
		return access.Trust(ctx, in.Connect, external, 500*time.Millisecond)
	})
	for i, object := range objects {
		outputs := statuses[:len(object.Spec.Outputs)]
		statuses = statuses[len(outputs):]
		if accesses[i].Outdated(outputs) {
			continue
		}
		conditions := condition.From(object.Status.Conditions, object.Generation, run.Now)
		status := accesses[i].Status(conditions, object.Generation, outputs, accesses[i].Account.Problem)
		usesExternal := slices.ContainsFunc(object.Spec.Outputs, func(o v1alpha1.Output) bool { return o.Server == v1alpha1.ServerExternal })
		unchecked := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionServerTrusted) == nil
		if !usesExternal || noAddress != nil {
			conditions.Drop(v1alpha1.ConditionServerTrusted)
		} else if unchecked || !equality.Semantic.DeepEqual(status, object.Status) || rotation.VerifyDue("trust", run.VerifyInterval, run.Now) {
			verdict, why := trust()
			conditions.Put(v1alpha1.ConditionServerTrusted, verdict, why)
		}
		status.Conditions = conditions.Conditions
		hook.SetStatus(ctx, in, object.Source, object.Status, status)
	}
}
