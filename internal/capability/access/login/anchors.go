package login

import (
	"crypto/rand"
	"slices"
	"strings"

	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/gateway/table"
	"github.com/latchkey-dev/latchkey/internal/kube/naming"
	"github.com/latchkey-dev/latchkey/internal/report/reason"
	"github.com/latchkey-dev/latchkey/internal/settings"
)

// covers reports whether every token that was given out on the earlier terms could be on these. A URL or a ttl that is not known has not changed.
func covers(terms, earlier record.Login) bool {
	return terms.Account == earlier.Account && terms.Issuer == earlier.Issuer &&
		(terms.IssuerURL == "" || terms.IssuerURL == earlier.IssuerURL) &&
		(terms.TTL == 0 || terms.TTL >= earlier.TTL) &&
		table.Claims(terms.Claims).Covers(earlier.Claims)
}

// unchanged reports whether a login admits no more than it did, and no less.
func unchanged(terms, earlier record.Login) bool {
	return covers(terms, earlier) && table.Claims(earlier.Claims).Covers(terms.Claims)
}

// inherit returns for each login the anchor that it takes over, or the zero Login. So widening or
// reordering logins kills no token, and narrowing one kills only its own.
func inherit(logins, anchors []record.Login) []record.Login {
	taken, free := make([]record.Login, len(logins)), slices.Clone(anchors)
	for _, fits := range []func(terms, earlier record.Login) bool{unchanged, covers} {
		for i, terms := range logins {
			found := slices.IndexFunc(free, func(earlier record.Login) bool { return fits(terms, earlier) })
			if found >= 0 && taken[i].Anchor == "" {
				taken[i] = free[found]
				free = slices.Delete(free, found, found+1)
			}
		}
	}
	return taken
}

func anchorPrefix(source record.Source) string {
	return naming.Unique(table.AnchorPrefix+source.Name, source.String()) + "-"
}

// newAnchor is a name that was never used, so that an anchor whose terms were lost with the ledger is never taken up again.
func newAnchor(source record.Source) string {
	return anchorPrefix(source) + strings.ToLower(rand.Text()[:8])
}

// Forecast returns why these settings would revoke tokens that logins have got, if they would.
func Forecast(given record.Logins, under settings.Settings) reason.Reason {
	config := under.GatewayConfig()
	for _, earlier := range given.Anchors {
		switch issuer := config.Issuers[earlier.Issuer]; {
		case !under.Gateway.Enabled:
			return reason.GatewayDisabled
		case issuer.URL != earlier.IssuerURL || !issuer.Identifies(earlier.Claims):
			return reason.IdentityChanged
		case config.TTL < earlier.TTL:
			return reason.LifetimeReduced
		}
	}
	return ""
}
