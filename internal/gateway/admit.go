package gateway

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/latchkey-dev/latchkey/internal/gateway/oidc"
	"github.com/latchkey-dev/latchkey/internal/gateway/table"
)

// admit returns the first login of an access that a proof matches. The entry may be nil. The error is for the log, and never for the caller.
func admit(entry *table.Entry, proof oidc.Proof, now time.Time) (table.Login, error) {
	switch {
	case entry == nil:
		return table.Login{}, errors.New("no such access has logins that are in force: see its status")
	case !entry.Deadline.IsZero() && !now.Before(entry.Deadline):
		return table.Login{}, errors.New("the access has ended")
	case !entry.RevokedAt.IsZero() && !proof.IssuedAt.After(entry.RevokedAt):
		return table.Login{}, fmt.Errorf("the proof is from before the access was revoked, at %s", entry.RevokedAt.Format(time.RFC3339))
	}
	var mismatches []string
	for _, login := range entry.Logins {
		if issuer, signed := proof.Issuers[login.Issuer]; !signed || issuer.URL != login.IssuerURL {
			continue
		}
		name := login.Claims.Mismatch(proof.Claims)
		if name == "" {
			return login, nil
		}
		has := "missing, or no string"
		if value, found := proof.Claims[name]; found {
			has = fmt.Sprintf("%.200q", value)
		}
		mismatches = append(mismatches, fmt.Sprintf("the claim %s is %s, and a login wants %.200s", name, has, strings.Join(login.Claims[name], " or ")))
	}
	if len(mismatches) == 0 {
		return table.Login{}, errors.New("the access has no login for the proof's issuer")
	}
	return table.Login{}, errors.New(strings.Join(mismatches, "; "))
}
