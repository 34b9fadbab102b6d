package workload

import (
	"cmp"
	"context"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/binding"
	"github.com/latchkey-dev/latchkey/internal/capability"
	"github.com/latchkey-dev/latchkey/internal/engine/account"
	"github.com/latchkey-dev/latchkey/internal/engine/credential"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/engine/rotation"
	"github.com/latchkey-dev/latchkey/internal/issuer/satoken"
	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/kube/annotation"
	"github.com/latchkey-dev/latchkey/internal/kube/naming"
	"github.com/latchkey-dev/latchkey/internal/report/reason"
	"github.com/latchkey-dev/latchkey/internal/source"
)

var hook = capability.Hook{Name: "workload-tokens", Bindings: []binding.Watch{workloadAccounts, meshRoots}, Handle: serve}

var (
	workloadGroups = binding.Optional[workloadGroup]{Kind: Kind, Binding: binding.Binding[workloadGroup]{
		Name: "workload-groups", Labels: binding.Labelled(v1alpha1.LabelToken, "true"), Limit: source.Limit, Filter: filterWorkloadGroup,
		Reads: source.Reads(Kind, binding.Label(v1alpha1.LabelToken), binding.Annotation(v1alpha1.AnnotationAudiences), ".spec.template.serviceAccount"),
	}}
	workloadAccounts = binding.Binding[workloadAccount]{
		Name: "service-accounts", Kind: kube.ServiceAccount,
		Reads: binding.Reads{binding.Annotation(v1alpha1.AnnotationWorkloadGroups)}, Limit: MaxConsent, Filter: filterWorkloadAccount,
	}
)

type workloadGroup struct {
	source.Object
	Account   record.Place
	Audiences []string
}

func filterWorkloadGroup(object *unstructured.Unstructured) (workloadGroup, bool) {
	account, _, _ := unstructured.NestedString(object.Object, "spec", "template", "serviceAccount")
	return workloadGroup{
		Object:    source.Of(object),
		Account:   record.Place{Namespace: object.GetNamespace(), Name: cmp.Or(strings.TrimSpace(account), "default")},
		Audiences: annotation.List(object.GetAnnotations()[v1alpha1.AnnotationAudiences]),
	}, object.GetDeletionTimestamp() == nil
}

type workloadAccount struct {
	account.ID
	// Consent is the annotation's text, which takes less memory than its names.
	Consent string
}

func filterWorkloadAccount(object *unstructured.Unstructured) (workloadAccount, bool) {
	return workloadAccount{
		ID:      account.ID{Place: record.PlaceOf(object), UID: object.GetUID()},
		Consent: object.GetAnnotations()[v1alpha1.AnnotationWorkloadGroups],
	}, object.GetDeletionTimestamp() == nil
}

func serve(ctx context.Context, p *capability.Pass) (credential.Statuses, error) {
	groups, err := workloadGroups.All(ctx, p.Input)
	if err != nil {
		return nil, err
	}
	var roots map[string]Root
	if len(groups) > 0 {
		roots = findRoots(ctx, p.Input)
	}
	return p.NewRun().Reconcile(ctx, requestsOf(p, groups, roots)), nil
}

func requestsOf(p *capability.Pass, groups []workloadGroup, roots map[string]Root) []credential.Request {
	accounts := map[record.Place]workloadAccount{}
	for _, account := range workloadAccounts.All(p.Input) {
		accounts[account.Place] = account
	}
	requests, trials := make([]credential.Request, 0, len(groups)), &satoken.Trials{}
	for group, desired := range capability.Desires(p, groups) {
		account, found := accounts[group.Account]
		audiences, disallowed := Audiences(p.Settings.WorkloadTokens, group.Source, group.Audiences)
		req := credential.Request{
			ID:      p.ID(group.Source),
			Desired: desired,
			Labels:  map[string]string{v1alpha1.LabelWorkloadGroup: naming.Label(group.Name)},
		}
		roots[group.Namespace].addTo(&req, p.View)
		if found {
			req.Stops.Add(rotation.NoIdentity, account.consentTo(group.Name))
		} else {
			req.Stops.Add(rotation.NoIdentity, reason.AccountNotFound.Because(
				"ServiceAccount %.253q not found in %q: create it, or change spec.template.serviceAccount", group.Account.Name, group.Namespace))
		}
		if !found && req.Stops.Is(rotation.NoIdentity) {
			req.Absent = group.accountAbsent(p.API)
		}
		if p.Settings.Problem == nil {
			req.Stops.Add(rotation.Unsafe, disallowed)
			req.Identity = naming.Digest(append([]string{string(account.UID)}, audiences...)...)
			req.Issuer = satoken.ForAudiences{Issuer: satoken.Issuer{API: p.API, Account: account.ID}, Audiences: audiences, Trials: trials}
		}
		requests = append(requests, req)
	}
	return requests
}

func (a workloadAccount) consentTo(group string) *reason.Problem {
	if a.Consent == binding.TooLong {
		return reason.NoConsent.Because("annotation %s of ServiceAccount %q is over %d KiB: name fewer groups, or *",
			v1alpha1.AnnotationWorkloadGroups, a.Name, MaxConsent>>10)
	}
	return Consent(a.Place, a.Consent, group)
}

func (g workloadGroup) accountAbsent(api client.Reader) func(context.Context) bool {
	return func(ctx context.Context) bool {
		// A name that cannot be read cannot be an account's.
		if len(validation.IsDNS1123Subdomain(g.Account.Name)) > 0 {
			return true
		}
		_, found, err := workloadAccounts.Live(ctx, api, g.Account.Namespace, g.Account.Name)
		return err == nil && !found
	}
}
