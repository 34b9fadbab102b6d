package remote

import (
	"context"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/access"
	"github.com/latchkey-dev/latchkey/internal/account"
	"github.com/latchkey-dev/latchkey/internal/reason"
	"github.com/latchkey-dev/latchkey/internal/record"
)

// A keeper is a role or a binding that gives the renewer its rights.
const keeperPrefix = "latchkey:renewer:"

// keepers are the renewer's rights: those it always needs, and a role for each
// grant, so that it can give up one grant without being able to edit a role.
func (t *Target) keepers() []account.Object {
	if !t.spec().SelfRenew && !t.link.byRenewer {
		return nil
	}
	keepers := t.baseKeepers()
	for _, grant := range t.Access.Spec.Grants {
		keepers = append(keepers, t.grantKeeper(grant)...)
	}
	return keepers
}

func (t *Target) baseKeepers() []account.Object {
	own, accounts := t.Ledger.Target.Namespace, []string{accountName, renewerA, renewerB}
	clusterWide := []rbacv1.PolicyRule{rule("", "namespaces", "get delete", own)}
	for _, grant := range t.Access.Spec.Grants {
		if grant.ClusterRole != "" {
			clusterWide = append(clusterWide, rule(rbacv1.GroupName, "clusterroles", "get", string(grant.ClusterRole)))
		}
	}
	return slices.Concat(
		t.keeper(record.Place{Name: keeperPrefix + own}, clusterWide...),
		t.keeper(t.place(keeperPrefix+own),
			rule("", "serviceaccounts", "get create update patch delete", accounts...),
			rule("", "serviceaccounts/token", "create", accounts...),
			rule("", "secrets", "get list create patch delete"),
			rule("", "configmaps", "get", "kube-root-ca.crt"),
		),
	)
}

func (t *Target) grantKeeper(grant v1alpha1.Grant) []account.Object {
	binding, role := access.Binding(t.Access.Source, t.place(accountName), grant), access.Role(grant)
	self := account.NewRole(record.Place{Namespace: binding.Namespace, Name: keeperPrefix + binding.Name})
	return t.keeper(self.Place,
		rule(rbacv1.GroupName, resource(role), "get bind", role.Name),
		rule(rbacv1.GroupName, resource(binding.Ref), "get create update patch delete", binding.Name),
		rule(rbacv1.GroupName, resource(self.Ref), "get delete", self.Name),
	)
}

// keeper is a role and its binding. The role owns the binding, because the
// renewer has no right to delete the second once it has deleted the first.
func (t *Target) keeper(place record.Place, rules ...rbacv1.PolicyRule) []account.Object {
	role := account.NewRole(place, rules...)
	binding := account.NewBinding(place, role.Ref, t.place(renewerA), t.place(renewerB))
	role.Owner, binding.Owner = t.namespace().Ref, role.Ref
	return []account.Object{role, binding}
}

func rule(group, resource, verbs string, names ...string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{APIGroups: []string{group}, Resources: []string{resource}, Verbs: strings.Fields(verbs), ResourceNames: names}
}

func resource(ref record.Ref) string { return strings.ToLower(ref.Kind) + "s" }

// withinRenewersRights leaves out of a plan the grants that the renewer was never given.
func (t *Target) withinRenewersRights(book *account.Book, plan account.Plan) (account.Plan, error) {
	var tooWide error
	for _, grant := range t.Access.Spec.Grants {
		binding := access.Binding(t.Access.Source, plan.Account, grant).Ref
		if book.Find(t.grantKeeper(grant)[1].Ref).UID == "" {
			plan.Objects = slices.DeleteFunc(plan.Objects, func(o account.Object) bool { return o.Ref == binding })
			tooWide = reason.KubeconfigNeeded.Because("granting %s is more than Latchkey's own credential in the target may do: "+
				"put a kubeconfig in Secret %s again, until Ready", access.Role(grant), t.givenPlace())
		}
	}
	return plan, tooWide
}

// dropKeepers deletes the renewer's rights apart from these, oldest first: each role before its binding.
func (t *Target) dropKeepers(ctx context.Context, book *account.Book, kept []account.Object) error {
	for _, made := range slices.Clone(book.Made) {
		if !strings.HasPrefix(made.Name, keeperPrefix) || (account.Plan{Objects: kept}).Wants(made.Ref) {
			continue
		}
		if err := book.Delete(ctx, t.link, made.Ref); t.link.byRenewer && apierrors.IsForbidden(err) {
			book.Forget(made.Ref)
		} else if err != nil {
			return err
		}
	}
	return nil
}
