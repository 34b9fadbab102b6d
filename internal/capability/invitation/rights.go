package invitation

import (
	"context"
	"fmt"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/engine/account"
	"github.com/latchkey-dev/latchkey/internal/engine/credential"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/kube/naming"
)

// Plan is the invitation's account, its right to register, and its right to read its registrations' answers.
func (i Invitation) Plan(view *credential.View, accountNamespace string) account.Plan {
	user := accountOf(i.Source, accountNamespace)
	plan := account.Plan{Source: i.Source, Account: user, Revoke: i.Desired.Revoke, Admitted: i.Admitted, Frozen: i.fleet.SettingsInvalid}
	if i.Desired.Stopped(view.Now) != nil {
		return plan
	}
	register := rbacv1.PolicyRule{APIGroups: []string{RegistrationKind.Group}, Resources: []string{"clusterregistrations"}, Verbs: []string{"create"}}
	// The admission policy on registrations asks for this, so that a holder cannot use up another invitation.
	present := rbacv1.PolicyRule{
		APIGroups: []string{v1alpha1.GroupVersion.Group}, Resources: []string{"tokennames"}, Verbs: []string{"use"}, ResourceNames: []string{tokenName(i.Source)},
	}
	plan.Objects = append([]account.Object{account.NewAccount(user)}, allow(user, i.Source.Namespace, "register", register, present)...)

	namespace := i.fleet.Settings.SystemRegistrationNamespace
	for _, registration := range i.registrations {
		plan.Inputs += fmt.Sprint(registration.UID, "/", registration.Generation, " ")
	}
	if i.fleet.Answering {
		plan.Inputs += namespace
	}
	plan.Extend = func(ctx context.Context, ledger *record.Ledger) ([]account.Object, error) {
		names, err := i.admitClusters(ctx, view, ledger)
		// A rule with no names would cover every Secret.
		if len(names) == 0 || !i.fleet.Answering {
			return nil, err
		}
		read := rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"secrets"}, Verbs: []string{"get"}, ResourceNames: names}
		return allow(user, namespace, "answers", read), err
	}
	return plan
}

func accountOf(source record.Source, namespace string) record.Place {
	return record.Place{Namespace: namespace, Name: naming.Unique("invitation-"+source.Name, source.String())}
}

// names is the account.Namer of invitations. The namespace for answers may have been any.
func names(seen account.Labelled, accountNamespace string) []account.Object {
	user := accountOf(record.Source{Kind: Kind.Kind, Namespace: seen.Source.Namespace, Name: seen.Source.Name}, accountNamespace)
	return slices.Concat([]account.Object{account.NewAccount(user)}, allow(user, seen.Source.Namespace, "register"), allow(user, seen.Namespace, "answers"))
}

func allow(user record.Place, namespace, purpose string, rules ...rbacv1.PolicyRule) []account.Object {
	role := account.NewRole(record.Place{Namespace: namespace, Name: "latchkey-" + user.Name + "-" + purpose}, rules...)
	return []account.Object{role, account.NewBinding(role.Place, role.Ref, user)}
}
