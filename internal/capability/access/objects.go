package access

import (
	"slices"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/capability/access/login"
	"github.com/latchkey-dev/latchkey/internal/engine/account"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/kube/naming"
)

// Role is the role that a grant binds.
func Role(grant v1alpha1.Grant) record.Ref {
	if grant.Role != "" {
		return record.Ref{Kind: account.Role, Place: record.Place{Namespace: string(grant.Namespace), Name: string(grant.Role)}}
	}
	return record.Ref{Kind: account.ClusterRole, Place: record.Place{Name: string(grant.ClusterRole)}}
}

// Grant is what a binding in this namespace, or in none, grants.
func Grant(namespace, roleKind, roleName string) v1alpha1.Grant {
	if roleKind == account.Role {
		return v1alpha1.Grant{Namespace: v1alpha1.NamespaceName(namespace), Role: v1alpha1.RoleName(roleName)}
	}
	return v1alpha1.Grant{Namespace: v1alpha1.NamespaceName(namespace), ClusterRole: v1alpha1.RoleName(roleName)}
}

// Binding is the binding of one grant. Its name differs for each account, and
// so for each management cluster that uses the same target.
func Binding(source record.Source, user record.Place, grant v1alpha1.Grant) account.Object {
	name := naming.Unique("latchkey-"+source.Name, user.String(), string(grant.Namespace), Role(grant).String())
	return account.NewBinding(record.Place{Namespace: string(grant.Namespace), Name: name}, Role(grant), user)
}

// Objects are the account, and a binding for each distinct grant.
func Objects(source record.Source, user record.Place, grants []v1alpha1.Grant) []account.Object {
	objects := []account.Object{account.NewAccount(user)}
	for i, grant := range grants {
		if !slices.Contains(grants[:i], grant) {
			objects = append(objects, Binding(source, user, grant))
		}
	}
	return objects
}

// Account is the ServiceAccount of an access to this cluster.
func Account(source record.Source, namespace string) record.Place {
	return record.Place{Namespace: namespace, Name: naming.Unique("access-"+source.Name, source.String())}
}

// names is the account.Namer of accesses to this cluster.
func names(seen account.Labelled, accountNamespace string) []account.Object {
	grant := Grant(seen.Namespace, seen.Binds.Kind, seen.Binds.Name)
	source := record.Source{Kind: Kind.Kind, Name: seen.Source.Name}
	// This is asked about the module's namespace too, which is where the entry of its logins is.
	logins := login.Names(seen, source, accountNamespace, accountNamespace)
	return append(Objects(source, Account(source, accountNamespace), []v1alpha1.Grant{grant}), logins...)
}

// Place is where an output is published.
func Place(output v1alpha1.Output) record.Place {
	return record.Place{Namespace: string(output.Namespace), Name: string(output.Name)}
}

// Places are where all of the outputs are published.
func Places(spec v1alpha1.ClusterAccessSpec) (places []record.Place) {
	for _, output := range spec.Outputs {
		places = append(places, Place(output))
	}
	return places
}

// Publishes reports whether one of the outputs is this Secret.
func Publishes(spec v1alpha1.ClusterAccessSpec, secret record.Place) bool {
	return slices.ContainsFunc(spec.Outputs, func(output v1alpha1.Output) bool { return Place(output) == secret })
}

// KubeconfigPlace is the user's Secret that leads to a target.
func KubeconfigPlace(target v1alpha1.Target) record.Place {
	return record.Place{Namespace: string(target.KubeconfigSecretRef.Namespace), Name: string(target.KubeconfigSecretRef.Name)}
}
