package remote

import (
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/capability/access"
	"github.com/latchkey-dev/latchkey/internal/engine/account"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/kube/cluster"
	"github.com/latchkey-dev/latchkey/internal/kube/naming"
)

const (
	// namespacePrefix starts the name of each source's own namespace in the target.
	namespacePrefix = "latchkey-"
	// accountName is the account of the outputs, in that namespace.
	accountName = "access"
	// The renewer takes these two names in turn, so that a revocation can make
	// the next account before it deletes the one that it is using.
	renewerA, renewerB = "renewer-a", "renewer-b"
	// rightsPrefix starts the name of each role and binding that gives the renewer its rights.
	rightsPrefix = "latchkey:renewer:"
	anchorPrefix = "anchor-"
)

// namespaceName depends on this cluster, so that two which use one target stay apart.
func namespaceName(source record.Source, home types.UID) string {
	return naming.Unique(namespacePrefix+strings.ReplaceAll(source.Name, ".", "-"), string(home), source.String())
}

// anchorName is the empty Secret in the target that stands in for a record.
func anchorName(recordUID types.UID) string { return anchorPrefix + string(recordUID) }

// infrastructure reports whether an object serves Latchkey and not the outputs.
func infrastructure(ref record.Ref) bool {
	return ref.Kind == account.Namespace || isRight(ref) || isRenewer(ref)
}

func isRight(ref record.Ref) bool { return strings.HasPrefix(ref.Name, rightsPrefix) }

func isRenewer(ref record.Ref) bool {
	return ref.Kind == account.ServiceAccount && ref.Name != accountName
}

// layout names what one source has in its target.
type layout struct {
	source    record.Source
	namespace string
}

func (l layout) place(name string) record.Place {
	return record.Place{Namespace: l.namespace, Name: name}
}

// own is the namespace. It owns all else, so that deleting it finishes any clean-up.
func (l layout) own() record.Ref {
	return record.Ref{Kind: account.Namespace, Place: record.Place{Name: l.namespace}}
}

func (l layout) account() record.Ref { return l.accountNamed(accountName) }

func (l layout) accountNamed(name string) record.Ref { return account.NewAccount(l.place(name)).Ref }

func (l layout) binding(grant v1alpha1.Grant) record.Ref {
	return access.Binding(l.source, l.place(accountName), grant).Ref
}

// rights are the renewer's: those that it always needs, and a role for each
// grant, so that it can give up one grant without being able to edit a role.
func (l layout) rights(grants []v1alpha1.Grant) []account.Object {
	accounts := []string{accountName, renewerA, renewerB}
	clusterWide := []rbacv1.PolicyRule{rule("", "namespaces", "get delete", l.namespace)}
	var perGrant []account.Object
	for _, grant := range grants {
		if grant.ClusterRole != "" {
			clusterWide = append(clusterWide, rule(rbacv1.GroupName, "clusterroles", "get", string(grant.ClusterRole)))
		}
		if grant.Namespace != "" {
			// A grant's own right goes with its namespace, and this then shows that the binding has gone too.
			clusterWide = append(clusterWide, rule(rbacv1.GroupName, "rolebindings", "get", l.binding(grant).Name))
		}
		role, binding := l.rightTo(grant)
		perGrant = append(perGrant, role, binding)
	}
	wideRole, wideBinding := l.right(record.Place{Name: rightsPrefix + l.namespace}, clusterWide...)
	ownRole, ownBinding := l.right(l.place(rightsPrefix+l.namespace),
		rule("", "serviceaccounts", "get create update patch delete", accounts...),
		rule("", "serviceaccounts/token", "create", accounts...),
		rule("", "secrets", "get list create patch delete"),
		rule("", "configmaps", "get", cluster.RootCAName),
	)
	return append([]account.Object{wideRole, wideBinding, ownRole, ownBinding}, perGrant...)
}

// rightTo lets the renewer make and remove one grant, and give that right up.
func (l layout) rightTo(grant v1alpha1.Grant) (role, binding account.Object) {
	granting, granted := l.binding(grant), access.Role(grant)
	self := account.NewRole(record.Place{Namespace: granting.Namespace, Name: rightsPrefix + granting.Name})
	return l.right(self.Place,
		rule(rbacv1.GroupName, resource(granted), "get bind", granted.Name),
		rule(rbacv1.GroupName, resource(granting), "get create update patch delete", granting.Name),
		rule(rbacv1.GroupName, resource(self.Ref), "get delete", self.Name),
	)
}

// right has the role own the binding, because the renewer may not delete the second once it has deleted the first.
func (l layout) right(place record.Place, rules ...rbacv1.PolicyRule) (role, binding account.Object) {
	role = account.NewRole(place, rules...)
	binding = account.NewBinding(place, role.Ref, l.place(renewerA), l.place(renewerB))
	role.Owner, binding.Owner = l.own(), role.Ref
	return role, binding
}

// refs are all the objects that may exist for one grant.
func (l layout) refs(grant v1alpha1.Grant) []record.Ref {
	role, binding := l.rightTo(grant)
	return []record.Ref{role.Ref, binding.Ref, l.binding(grant)}
}

func rule(group, resource, verbs string, names ...string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{APIGroups: []string{group}, Resources: []string{resource}, Verbs: strings.Fields(verbs), ResourceNames: names}
}

func resource(ref record.Ref) string { return strings.ToLower(ref.Kind) + "s" }

// union keeps the order of the grants, and drops those that repeat.
func union(lists ...[]v1alpha1.Grant) (all []v1alpha1.Grant) {
	for _, grant := range slices.Concat(lists...) {
		if !slices.Contains(all, grant) {
			all = append(all, grant)
		}
	}
	return all
}
