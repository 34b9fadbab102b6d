package invitation

import (
	"context"
	"fmt"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/latchkey-dev/latchkey/internal/account"
	"github.com/latchkey-dev/latchkey/internal/credential"
	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/naming"
	"github.com/latchkey-dev/latchkey/internal/record"
)

// Plan is the invitation's account, its right to register, and its right to read its guests' answers.
func (i Invitation) Plan(run *credential.Run, accountNamespace string) account.Plan {
	user := record.Place{Namespace: accountNamespace, Name: naming.Unique("invitation-"+i.Source.Name, i.Source.String())}
	plan := account.Plan{Source: i.Source, Account: user, Revoke: i.Terms.Revoke, Admitted: i.Admitted, Frozen: i.fleet.SettingsInvalid}
	if i.Terms.Stopped(run.Now) != nil {
		return plan
	}
	register := rbacv1.PolicyRule{APIGroups: []string{kube.ClusterRegistration.Group}, Resources: []string{"clusterregistrations"}, Verbs: []string{"create"}}
	plan.Objects = append([]account.Object{account.NewAccount(user)}, allow(user, i.Source.Namespace, "register", register)...)
	if !i.fleet.Answering || len(i.guests) == 0 {
		return plan
	}

	namespace := i.fleet.Settings.SystemRegistrationNamespace
	for _, guest := range i.guests {
		plan.Inputs += fmt.Sprint(guest.UID, "/", guest.Generation, " ")
	}
	plan.Inputs += namespace
	plan.More = func(ctx context.Context) ([]account.Object, error) {
		names, err := i.answers(ctx, run.API)
		// A rule with no names would cover every Secret.
		if len(names) == 0 {
			return nil, err
		}
		read := rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"secrets"}, Verbs: []string{"get"}, ResourceNames: names}
		return allow(user, namespace, "answers", read), err
	}
	return plan
}

func allow(user record.Place, namespace, purpose string, rule rbacv1.PolicyRule) []account.Object {
	role := account.NewRole(record.Place{Namespace: namespace, Name: "latchkey-" + user.Name + "-" + purpose}, rule)
	return []account.Object{role, account.NewBinding(role.Place, role.Ref, user)}
}
