package login

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/engine/account"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/engine/rotation"
	"github.com/latchkey-dev/latchkey/internal/gateway/exchange"
	"github.com/latchkey-dev/latchkey/internal/gateway/table"
	"github.com/latchkey-dev/latchkey/internal/kube/naming"
)

// AddTo returns the plan with what the logins need. That is decided on the live ledger, since a stale one may show an anchor as narrower than it is.
func (l Logins) AddTo(plan account.Plan) account.Plan {
	if len(l.terms) > 0 {
		// These were read from JSON, and so encode.
		inputs, _ := json.Marshal([]any{l.terms, l.hold != nil, l.Namespace, l.Desired.Deadline})
		plan.Inputs = naming.Digest(string(inputs))
	}
	base := plan
	plan.Extend = func(_ context.Context, ledger *record.Ledger) ([]account.Object, error) {
		ledger.Logins = record.Logins{RevokedAt: l.revokedAt(*ledger), Anchors: l.anchors(base, *ledger)}
		return l.objects(ledger.Logins.Anchors), nil
	}
	return plan
}

func (l Logins) revokedAt(ledger record.Ledger) time.Time {
	now := l.gateway.pass.View.Now
	switch {
	case l.Desired.Revoke != "" && l.Desired.Revoke != ledger.Revoke:
		return now
	case ledger.Logins.RevokedAt.IsZero() && l.Shown != nil && l.Shown.RevokedAt != nil && !l.Shown.RevokedAt.After(now):
		// The ledger was lost. Whoever forges this can only shut proofs out.
		return rotation.Storable(l.Shown.RevokedAt.Time)
	default:
		return ledger.Logins.RevokedAt
	}
}

// surviving returns for each login the anchor in the ledger whose tokens may live on, or the zero Login.
func (l Logins) surviving(plan account.Plan, ledger record.Ledger) []record.Login {
	if plan.Supersedes(ledger) {
		return inherit(l.terms, nil)
	}
	return inherit(l.terms, ledger.Logins.Anchors)
}

func (l Logins) anchors(plan account.Plan, ledger record.Ledger) []record.Login {
	anchors := l.surviving(plan, ledger)
	if l.hold != nil {
		return slices.DeleteFunc(anchors, func(kept record.Login) bool { return kept.Anchor == "" })
	}
	for i, terms := range l.terms {
		terms.Anchor = cmp.Or(anchors[i].Anchor, newAnchor(l.Source))
		anchors[i] = terms
	}
	return anchors
}

func anchorOf(login record.Login) record.Ref {
	return record.Ref{Kind: account.Anchor, Place: record.Place{Namespace: login.Account.Namespace, Name: login.Anchor}}
}

func accessOf(source record.Source) exchange.Access {
	return exchange.Access{Namespace: source.Namespace, Name: source.Name}
}

// fixed are the objects whose names follow from the source. The entry comes last, once all that it names is there.
func fixed(source record.Source, accountNamespace, moduleNamespace string) (role, binding, entry account.Object) {
	place := record.Place{Namespace: accountNamespace, Name: table.EntryName(accessOf(source))}
	role = account.NewRole(place)
	binding = account.NewBinding(place, role.Ref, record.Place{Namespace: moduleNamespace, Name: table.Name})
	entry.Ref = record.Ref{Kind: account.ConfigMap, Place: record.Place{Namespace: moduleNamespace, Name: place.Name}}
	return role, binding, entry
}

// Names returns the objects of which a labelled one would be one, if it had been made for this source's logins.
func Names(seen account.Labelled, source record.Source, accountNamespace, moduleNamespace string) []account.Object {
	role, binding, entry := fixed(source, accountNamespace, moduleNamespace)
	objects := []account.Object{role, binding, entry}
	if seen.Kind == account.Anchor && seen.Namespace == accountNamespace && strings.HasPrefix(seen.Name, anchorPrefix(source)) {
		objects = append(objects, account.Object{Ref: seen.Ref})
	}
	return objects
}

func (l Logins) objects(anchors []record.Login) (objects []account.Object) {
	for _, login := range anchors {
		objects = append(objects, account.Object{Ref: anchorOf(login)})
	}
	if l.hold != nil || len(anchors) == 0 {
		return objects
	}
	role, binding, entry := fixed(l.Source, l.Account.Namespace, l.gateway.pass.Namespace)
	role.Complete = func(ledger record.Ledger) account.Object { return account.NewRole(role.Place, l.rules(ledger)...) }
	entry.Complete = func(ledger record.Ledger) account.Object {
		encoded, _ := json.Marshal(l.entry(ledger))
		return account.Object{Ref: entry.Ref, Data: map[string]string{table.KeyEntry: string(encoded)}}
	}
	return append(objects, role, binding, entry)
}

// anchored leaves out a login whose anchor could not be made. Anchors go by their UIDs,
// since a tenant can put a Secret at the same name that no revocation would delete.
func anchored(ledger record.Ledger) (logins []table.Login) {
	for _, login := range ledger.Logins.Anchors {
		if uid := ledger.Find(anchorOf(login)).UID; uid != "" {
			logins = append(logins, table.Login{Issuer: login.Issuer, IssuerURL: login.IssuerURL, Claims: login.Claims, Anchor: login.Anchor, AnchorUID: uid})
		}
	}
	return logins
}

// rules let the gateway ask for the account's tokens. The second is what its admission policy asks the authorizer about.
func (l Logins) rules(ledger record.Ledger) []rbacv1.PolicyRule {
	var anchors []string
	for _, login := range anchored(ledger) {
		anchors = append(anchors, string(login.AnchorUID))
	}
	if len(anchors) == 0 {
		// A rule with no names would be for all.
		return nil
	}
	return []rbacv1.PolicyRule{
		{APIGroups: []string{""}, Resources: []string{"serviceaccounts/token"}, ResourceNames: []string{l.Account.Name}, Verbs: []string{"create"}},
		{APIGroups: []string{v1alpha1.GroupVersion.Group}, Resources: []string{"anchors/" + l.Account.Name}, ResourceNames: anchors, Verbs: []string{"use"}},
	}
}

func (l Logins) entry(ledger record.Ledger) table.Entry {
	return table.Entry{
		Access: accessOf(l.Source), UID: l.Source.UID, Account: types.NamespacedName(l.Account), Namespace: l.Namespace,
		TTL: l.terms[0].TTL, Deadline: l.Desired.Deadline, RevokedAt: ledger.Logins.RevokedAt, Logins: anchored(ledger),
	}
}
