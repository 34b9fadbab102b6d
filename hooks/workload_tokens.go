package hooks

import (
	"cmp"
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	hook "github.com/latchkey-dev/latchkey/internal/binding"
	"github.com/latchkey-dev/latchkey/internal/capability/workload"
	"github.com/latchkey-dev/latchkey/internal/engine/credential"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/issuer/satoken"
	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/kube/annotation"
	"github.com/latchkey-dev/latchkey/internal/kube/naming"
	"github.com/latchkey-dev/latchkey/internal/report/reason"
)

// WorkloadTokens keeps a ServiceAccount token beside each labelled WorkloadGroup.
var WorkloadTokens = hook.Hook{
	Name: "workload-tokens",
	Bindings: slices.Concat(hook.CredentialBindings(v1alpha1.CapabilityWorkload),
		[]hook.Watch{workloadAccounts, meshRoots}, workloadGroups.Bindings()),
	Handle: serveWorkloadTokens,
}

var (
	workloadGroups = hook.Optional[workloadGroup]{Kind: kube.WorkloadGroup, Binding: hook.Binding[workloadGroup]{
		Name: "workload-groups", Labels: hook.Labelled(v1alpha1.LabelToken, "true"), Limit: hook.RequesterLimit, Filter: filterWorkloadGroup,
		Reads: hook.RequesterReads(hook.Annotation(v1alpha1.AnnotationAudiences), ".spec.template.serviceAccount"),
	}}
	workloadAccounts = hook.Binding[workloadAccount]{
		Name: "service-accounts", Kind: kube.ServiceAccount,
		Reads: hook.Reads{hook.Annotation(v1alpha1.AnnotationWorkloadGroups)}, Limit: workload.MaxConsent, Filter: filterWorkloadAccount,
	}
	meshRoots = hook.Binding[workload.Root]{
		Name: "mesh-roots", Kind: kube.ConfigMap, Named: "istio-ca-root-cert",
		Reads: hook.Reads{`.data["root-cert.pem"]`}, Limit: workload.MaxRootCert, Filter: hook.Typed(filterMeshRoot),
	}
)

type workloadGroup struct {
	hook.Requester
	Account   record.Place
	Audiences []string
}

func filterWorkloadGroup(object *unstructured.Unstructured) (workloadGroup, bool) {
	account, _, _ := unstructured.NestedString(object.Object, "spec", "template", "serviceAccount")
	return workloadGroup{
		Requester: hook.RequesterOf(object),
		Account:   record.Place{Namespace: object.GetNamespace(), Name: cmp.Or(strings.TrimSpace(account), "default")},
		Audiences: annotation.List(object.GetAnnotations()[v1alpha1.AnnotationAudiences]),
	}, object.GetDeletionTimestamp() == nil
}

type workloadAccount struct {
	satoken.Account
	// Consent is the annotation's text, which takes less memory than its names.
	Consent string
}

func filterWorkloadAccount(object *unstructured.Unstructured) (workloadAccount, bool) {
	return workloadAccount{
		Account: satoken.Account{Place: record.PlaceOf(object), UID: object.GetUID()},
		Consent: object.GetAnnotations()[v1alpha1.AnnotationWorkloadGroups],
	}, object.GetDeletionTimestamp() == nil
}

func filterMeshRoot(config *corev1.ConfigMap) (workload.Root, bool) {
	pem := config.Data["root-cert.pem"]
	if pem == hook.TooLong {
		return workload.Root{Namespace: config.Namespace, Problem: reason.LimitExceeded.Because(
			"root-cert.pem in ConfigMap %s is over %d KiB: let Istio write it again", config.Name, workload.MaxRootCert>>10)}, true
	}
	return workload.Root{Namespace: config.Namespace, PEM: pem, Digest: naming.Digest(pem)}, true
}

func serveWorkloadTokens(ctx context.Context, in *hook.Input) error {
	run, err := in.Start(ctx, v1alpha1.CapabilityWorkload)
	if err != nil {
		return err
	}
	groups, err := workloadGroups.All(ctx, in)
	if err != nil {
		return err
	}
	run.Wanted = func(ctx context.Context, id record.ID) (bool, error) {
		group, found, err := workloadGroups.Live(ctx, in, id.Secret.Namespace, id.Source.Name)
		return found && record.Workload(group.Source).RecordName() == id.RecordName(), err
	}
	in.Report(run.Now, run.Reconcile(ctx, workloadRequests(in, hook.OldestFirst(groups))))
	return nil
}

func workloadRequests(in *hook.Input, groups []workloadGroup) []credential.Request {
	accounts, roots := map[record.Place]workloadAccount{}, map[string]workload.Root{}
	for _, account := range workloadAccounts.All(in) {
		accounts[account.Place] = account
	}
	for _, root := range meshRoots.All(in) {
		roots[root.Namespace] = root
	}
	requests := make([]credential.Request, len(groups))
	lifetimes, quota, trials := in.Settings.WorkloadPolicy(), in.Quota(), &satoken.Trials{}
	for i, group := range groups {
		account, found := accounts[group.Account]
		audiences, disallowed := workload.Audiences(in.Settings.WorkloadTokens, group.Source, group.Audiences)
		req := credential.Request{
			ID:      record.Workload(group.Source),
			Request: group.Request(lifetimes),
			Format:  workload.Format{RootCert: roots[group.Namespace].PEM},
			Labels:  map[string]string{v1alpha1.LabelWorkloadGroup: naming.Label(group.Name)},
		}
		req.Content = roots[group.Namespace].Digest
		req.Hold = cmp.Or(quota.Take(group.Source), req.Hold, roots[group.Namespace].Problem)
		if found {
			req.Stop = cmp.Or(req.Stop, account.consentTo(group.Name))
		} else if req.Stop == nil {
			req.Stop = reason.AccountNotFound.Because("ServiceAccount %.253q not found in %q: create it, or change spec.template.serviceAccount",
				group.Account.Name, group.Namespace)
			req.Absent = group.accountAbsent(in)
		}
		if in.Settings.Problem == nil {
			req.Stop = cmp.Or(req.Stop, disallowed)
			req.Identity = naming.Digest(append([]string{string(account.UID)}, audiences...)...)
			req.Issuer = satoken.Workload{Issuer: satoken.Issuer{API: in.API, Account: account.Account}, Audiences: audiences, Trials: trials}
		}
		requests[i] = req
	}
	return requests
}

func (a workloadAccount) consentTo(group string) *reason.Problem {
	if a.Consent == hook.TooLong {
		return reason.NoConsent.Because("annotation %s of ServiceAccount %q is over %d KiB: name fewer groups, or *",
			v1alpha1.AnnotationWorkloadGroups, a.Name, workload.MaxConsent>>10)
	}
	return workload.Consent(a.Place, a.Consent, group)
}

func (g workloadGroup) accountAbsent(in *hook.Input) func(context.Context) bool {
	return func(ctx context.Context) bool {
		// A name that cannot be read cannot be an account's.
		if len(validation.IsDNS1123Subdomain(g.Account.Name)) > 0 {
			return true
		}
		_, found, err := workloadAccounts.Live(ctx, in.API, g.Account.Namespace, g.Account.Name)
		return err == nil && !found
	}
}
