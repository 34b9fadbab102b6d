// Package extra is a whole capability in one file, outside the product. The tests add it to the
// list, to show that a descriptor is all that it takes. Each Badge gets an account with no rights.
package extra

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/latchkey-dev/latchkey/internal/binding"
	"github.com/latchkey-dev/latchkey/internal/capability"
	"github.com/latchkey-dev/latchkey/internal/engine/account"
	"github.com/latchkey-dev/latchkey/internal/engine/admission"
	"github.com/latchkey-dev/latchkey/internal/engine/credential"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/issuer/satoken"
	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/kube/naming"
	"github.com/latchkey-dev/latchkey/internal/kube/platform"
	"github.com/latchkey-dev/latchkey/internal/kube/secret"
	"github.com/latchkey-dev/latchkey/internal/settings"
	"github.com/latchkey-dev/latchkey/internal/source"
)

var kind = kube.Kind{
	GroupKind: schema.GroupKind{Group: "example.com", Kind: "Badge"},
	CRD:       "badges.example.com", Versions: []string{"v1"}, Namespaced: true,
}

// Capability is badges.
var Capability = capability.Descriptor{
	Name: "badge", Kind: kind,
	Hook: capability.Hook{Name: "badges", Handle: serve},
	Tokens: &capability.Tokens{
		Sources: badges,
		Secret: func(badge record.Source, _ string) record.Place {
			return record.Place{Namespace: badge.Namespace, Name: naming.Object(badge.Name + "-badge")}
		},
		Records: record.InModule,
		Lifetimes: func(s settings.Settings) settings.Policy {
			return s.Policy("badges", settings.Tokens{Enabled: true, TTL: "8h"}, settings.MinBoundTTL, 0.5)
		},
		Accounts: func(seen account.Labelled, namespace string) []account.Object {
			return []account.Object{accountOf(seen.Source, namespace)}
		},
		Try: capability.TryLogin,
		Describe: func(*unstructured.Unstructured, satoken.Claims, platform.Platform) capability.Description {
			return capability.Description{Rights: []string{"log in, and nothing more"}}
		},
		Example: example,
	},
}

var badges = binding.Optional[source.Object]{Kind: kind, Binding: binding.Binding[source.Object]{
	Name: "badges", Reads: source.Reads(kind), Limit: source.Limit, Filter: source.Filter,
}}

func accountOf(badge record.Source, namespace string) account.Object {
	return account.NewAccount(record.Place{Namespace: namespace, Name: naming.Unique("badge-"+badge.Name, badge.String())})
}

func serve(ctx context.Context, p *capability.Pass) (credential.Statuses, error) {
	all, err := badges.All(ctx, p.Input)
	if err != nil {
		return nil, err
	}
	var plans []account.Plan
	var requests []credential.Request
	for badge, desired := range capability.Desires(p, all) {
		// A Badge has no spec, so any digest will do.
		desired, admitted := p.Admit(badge.Source, admission.Candidate{Spec: "none"}, desired)
		own := accountOf(badge.Source, p.AccountNamespace)
		plan := account.Plan{Source: badge.Source, Account: own.Place, Revoke: desired.Revoke, Admitted: admitted}
		if desired.Stopped(p.View.Now) == nil {
			plan.Objects = []account.Object{own}
		}
		plans = append(plans, plan)
		requests = append(requests, credential.Request{ID: p.ID(badge.Source), Desired: desired, Format: format{}})
	}
	results := p.ReconcileAccounts(ctx, plans)
	for i := range requests {
		req, result := &requests[i], results[requests[i].Source]
		req.Issuer = p.Issuer(result.Account)
		result.Attach(req, p.View.Record(req.ID).State, nil)
	}
	return p.NewRun().Reconcile(ctx, requests), nil
}

type format struct{}

func (format) Type() corev1.SecretType { return "example.com/badge" }

func (format) Render(_ context.Context, token secret.Value) (map[string][]byte, error) {
	return map[string][]byte{"token": []byte(token.Reveal())}, nil
}

func (format) Token(data map[string][]byte) (secret.Value, error) {
	return secret.New(string(data["token"])), nil
}

// example also has what the product keeps in crds/ and deploy/.
const example = `{apiVersion: example.com/v1, kind: Badge, metadata: {name: door, namespace: lobby}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: lobby}}
---
{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: badges.example.com},
  spec: {group: example.com, scope: Namespaced, names: {kind: Badge, plural: badges},
    versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: badges},
  rules: [{apiGroups: [example.com], resources: [badges], verbs: [get, list, watch]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: badges},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: badges},
  subjects: [{kind: ServiceAccount, namespace: latchkey, name: latchkey}]}`
