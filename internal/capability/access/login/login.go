// Package login serves the logins of an access. It adds to the access's plan an anchor for each login,
// the gateway's right to bind tokens to those, and the entry in the gateway's table. To revoke is to delete an anchor.
package login

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/binding/watch"
	"github.com/latchkey-dev/latchkey/internal/capability"
	"github.com/latchkey-dev/latchkey/internal/capability/gateway"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/engine/rotation"
	"github.com/latchkey-dev/latchkey/internal/gateway/table"
	"github.com/latchkey-dev/latchkey/internal/report/reason"
)

// Bindings are what GatewayOf reads.
var Bindings = append(watch.Guard(gateway.Guarded).Bindings(), gateway.Published)

// Gateway is what one run knows of the gateway.
type Gateway struct {
	pass   *capability.Pass
	config table.Config
	// off ends every login, unguarded lets none in, and unready only keeps them from being Ready.
	off, unguarded, unready *reason.Problem
}

// GatewayOf reads the settings and the snapshots.
func GatewayOf(p *capability.Pass) Gateway {
	g := Gateway{pass: p, unguarded: watch.Guard(gateway.Guarded).Hold(p.Input, p.View.Now), unready: gateway.Unready(p.Input)}
	switch {
	case p.Settings.Problem != nil:
	case p.Settings.Gateway.Enabled:
		g.config = p.Settings.GatewayConfig()
	default:
		g.off = reason.GatewayDisabled.Because("logins need the gateway: ask an admin to set gateway.enabled in Latchkey's settings")
	}
	return g
}

// Access is what an access says of its logins.
type Access struct {
	Source  record.Source
	Spec    v1alpha1.ClusterAccessSpec
	Desired rotation.Desired
	// Account is whose tokens they give, and Namespace the only one in which that has rights, if there is one.
	Account   record.Place
	Namespace string
	// Missing is a right that does not exist yet. As with a first token, the first login waits for it.
	Missing *reason.Problem
	// Shown is their status as the snapshot has it, or nil.
	Shown *v1alpha1.LoginsStatus
}

// Logins are one access's in one run.
type Logins struct {
	Access
	gateway Gateway
	// terms are those of each login that may have tokens. They have no anchor yet.
	terms []record.Login
	// stop kills every token. With a hold there is no login, and the tokens live on. A mistake costs only its own login.
	stop, hold, mistake *reason.Problem
}

// Logins checks those of an access.
func (g Gateway) Logins(a Access) Logins {
	l := Logins{Access: a, gateway: g}
	if len(a.Spec.Logins) == 0 {
		return l
	}
	if size(a.Spec.Logins) > MaxSize {
		l.stop = reason.InvalidSpec.Because("spec.logins: the claims have over %d KiB together: use prefixes, or several accesses", MaxSize>>10)
	}
	if l.stop = cmp.Or(a.Desired.Stopped(g.pass.View.Now), g.off, l.stop); l.stop != nil {
		return l
	}
	l.hold = cmp.Or(a.Desired.Holds.First(), g.unguarded)
	if len(g.pass.Ledgers[a.Source.String()].Logins.Anchors) == 0 {
		l.hold = cmp.Or(l.hold, a.Missing)
	}
	for i, login := range a.Spec.Logins {
		if terms, err := g.termsOf(a, login); err != nil {
			l.mistake = cmp.Or(l.mistake, reason.InvalidSpec.Because("spec.logins[%d].%v", i, err))
		} else {
			l.terms = append(l.terms, terms)
		}
	}
	return l
}

// termsOf leaves out what the settings say, while none are in force. The error starts with the name of a field.
func (g Gateway) termsOf(a Access, login v1alpha1.Login) (record.Login, error) {
	claims, err := claimsOf(login)
	terms := record.Login{Account: a.Account, Issuer: strings.TrimSpace(login.Issuer), Claims: claims, TTL: g.config.TTL}
	if err != nil || g.pass.Settings.Problem != nil {
		return terms, err
	}
	issuer, known := g.config.Issuers[terms.Issuer]
	if !known {
		names := cmp.Or(strings.Join(slices.Sorted(maps.Keys(g.config.Issuers)), ", "), "none")
		return terms, fmt.Errorf("issuer: %q is not in the setting gateway.issuers, which has %.300s", terms.Issuer, names)
	}
	if !issuer.Identifies(claims) {
		return terms, fmt.Errorf("claims: strangers have tokens of this issuer too, so give %.300s, with no *", strings.Join(issuer.IdentifiedBy, " or "))
	}
	if own := a.Desired.Lifetime.TTL; a.Spec.TTL != "" && own > 0 {
		terms.TTL = min(terms.TTL, own)
	}
	terms.IssuerURL = issuer.URL
	return terms, nil
}
