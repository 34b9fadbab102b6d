package namespaced

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/binding"
	"github.com/latchkey-dev/latchkey/internal/binding/watch"
	"github.com/latchkey-dev/latchkey/internal/capability"
	"github.com/latchkey-dev/latchkey/internal/capability/access"
	"github.com/latchkey-dev/latchkey/internal/capability/access/login"
	"github.com/latchkey-dev/latchkey/internal/engine/account"
	"github.com/latchkey-dev/latchkey/internal/engine/admission"
	"github.com/latchkey-dev/latchkey/internal/engine/credential"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/engine/rotation"
	"github.com/latchkey-dev/latchkey/internal/issuer/satoken"
	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/report/reason"
	"github.com/latchkey-dev/latchkey/internal/source"
)

// hook keeps the outputs and the logins of each Access.
var hook = capability.Hook{
	Name:     "namespaced-access",
	Bindings: slices.Concat(watch.ClusterBindings, login.Bindings, []binding.Watch{accounts}),
	Handle:   serve,
}

var (
	accesses = binding.Binding[object]{
		Name: "accesses", Kind: Kind.Best(), Limit: source.Limit, Reads: access.Reads(Kind),
		Filter: func(whole *unstructured.Unstructured) (object, bool) {
			return objectOf(whole), whole.GetDeletionTimestamp() == nil
		},
	}
	accounts = binding.Binding[account.ID]{
		Name: "service-accounts", Kind: kube.ServiceAccount,
		Filter: func(whole *unstructured.Unstructured) (account.ID, bool) {
			return account.ID{Place: record.PlaceOf(whole), UID: whole.GetUID()}, whole.GetDeletionTimestamp() == nil
		},
	}
)

// object is an Access, as the ClusterAccess that would have the same outputs and logins.
type object struct {
	access.Object
	Account record.Place
}

// Credentials counts each output and each login, since each has a Secret of its own.
func (o object) Credentials() int { return max(1, len(o.Spec.Outputs)+len(o.Spec.Logins)) }

func objectOf(whole *unstructured.Unstructured) object {
	o := object{Object: access.Object{Object: source.Of(whole), Generation: whole.GetGeneration()}}
	var typed v1alpha1.Access
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(whole.Object, &typed); err != nil {
		o.Problem = reason.InvalidSpec.Because("correct the spec: %v", err)
	}
	spec := typed.Spec
	o.Spec = v1alpha1.ClusterAccessSpec{Logins: spec.Logins, TTL: spec.TTL, RenewBefore: spec.RenewBefore, ExpiresAt: spec.ExpiresAt}
	for _, output := range spec.Outputs {
		o.Spec.Outputs = append(o.Spec.Outputs, v1alpha1.Output{Namespace: v1alpha1.NamespaceName(o.Namespace), LocalOutput: output})
	}
	o.Account = record.Place{Namespace: o.Namespace, Name: string(spec.ServiceAccountName)}
	o.Status, o.Candidate = access.Shown(typed.Status), admission.CandidateOf(whole, spec)
	return o
}

func serve(ctx context.Context, p *capability.Pass) (credential.Statuses, error) {
	uids := map[record.Place]types.UID{}
	for _, one := range accounts.All(p.Input) {
		uids[one.Place] = one.UID
	}
	var all []access.Access
	var logins []login.Logins
	var plans []account.Plan
	gateway := login.GatewayOf(p)
	for o, desired := range capability.Desires(p, accesses.All(p.Input)) {
		a := access.Admit(p, o.Object, desired)
		if a.Account.Account = (account.ID{Place: o.Account, UID: uids[o.Account]}); a.Account.Account.UID == "" {
			a.Desired.Stops.Add(rotation.NoIdentity, reason.AccountNotFound.Because(
				"ServiceAccount %q not found in %q: create it, or change spec.serviceAccountName", o.Account.Name, o.Namespace))
		}
		asked := gateway.Logins(a.AsksForLogins(o.Account))
		all, logins = append(all, a), append(logins, asked)
		plans = append(plans, asked.AddTo(account.Plan{Source: a.Source, Revoke: a.Desired.Revoke, Admitted: a.Admitted}))
	}
	results := p.ReconcileAccounts(ctx, plans)

	var requests []credential.Request
	address := access.LocalAddress(watch.Cluster(p.Input))
	for i := range all {
		all[i].Logins = logins[i].State(plans[i], results[all[i].Source])
		requests = append(requests, requestsOf(p, all[i], address)...)
	}
	return access.Conclude(ctx, p, all, results, requests)
}

func requestsOf(p *capability.Pass, a access.Access, address access.Address) []credential.Request {
	user := a.Account.Account
	requests := a.Requests(p.View, satoken.Issuer{API: p.API, Account: user}, address)
	for i := range requests {
		if a.Desired.Stops.Is(rotation.NoIdentity) {
			requests[i].Absent = func(ctx context.Context) bool {
				_, found, err := accounts.Live(ctx, p.API, user.Namespace, user.Name)
				return err == nil && !found
			}
		}
	}
	return requests
}
