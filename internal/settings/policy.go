package settings

import (
	"cmp"
	"fmt"
	"time"

	"github.com/latchkey-dev/latchkey/internal/engine/rotation"
	"github.com/latchkey-dev/latchkey/internal/report/reason"
	"github.com/latchkey-dev/latchkey/internal/settings/duration"
)

// Policy is what the settings say about one capability's lifetimes.
type Policy struct {
	// Disabled is the reason to stop if the capability is turned off. Invalid settings never turn anything off.
	Disabled *reason.Problem

	key     string
	invalid *reason.Problem
	base    rotation.Lifetime
	// least is the shortest ttl, and most the longest.
	least, most time.Duration
}

// Field is a duration as the user wrote it, with the name of its place.
type Field struct{ Name, Text string }

// MinBoundTTL is the least that TokenRequest grants.
const MinBoundTTL = 10 * time.Minute

// checkPolicies returns the first fault that would hold up one capability.
func (s Settings) checkPolicies(policies []func(Settings) Policy) error {
	for _, policyOf := range policies {
		policy := policyOf(s)
		if policy.invalid != nil {
			return policy.invalid
		}
		if tooShort := policy.checkMaxTTL(); tooShort != nil && policy.Disabled == nil {
			return tooShort
		}
	}
	return nil
}

func (p Policy) checkMaxTTL() *reason.Problem {
	if least := cmp.Or(p.least, MinBoundTTL); p.most < least {
		return reason.InvalidLifetime.Because("the setting maxTTL is %s, and %s can have no token shorter than %s: raise it",
			duration.Format(p.most), p.key, duration.Format(least))
	}
	return nil
}

// Policy reads the section with this key. It takes the shortest ttl, and the share of a ttl that is left at renewal by default.
func (s Settings) Policy(key string, tokens Tokens, least time.Duration, left float64) Policy {
	p := Policy{key: key, invalid: s.Problem, least: least}
	switch {
	case s.Off:
		p.Disabled = reason.Disabled.Because("the module latchkey is disabled")
	case s.Problem == nil && !tokens.Enabled:
		p.Disabled = reason.Disabled.Because("%s.enabled is false in Latchkey's settings", key)
	}
	p.most, _ = duration.Parse(s.MaxTTL)
	ttl, err := duration.Parse(tokens.TTL)
	switch {
	case err != nil:
		err = fmt.Errorf("%s.ttl: %w", key, err)
	case ttl < least:
		err = fmt.Errorf("%s.ttl must be at least %s", key, duration.Format(least))
	default:
		usual := rotation.Lifetime{TTL: ttl, RenewBefore: time.Duration(float64(ttl) * left)}
		p.base, err = override(usual, Field{}, Field{key + ".renewBefore", tokens.RenewBefore})
	}
	p.invalid = cmp.Or(p.invalid, reason.InvalidSettings.Wrap(err))
	return p
}

// Unless is the policy with one more fault of its section, which may be nil.
func (p Policy) Unless(invalid *reason.Problem) Policy {
	p.invalid = cmp.Or(p.invalid, invalid)
	return p
}

// Lifetime applies a source's overrides, either of which may be empty, and then maxTTL.
// A ttl alone keeps the share that the settings leave at renewal.
func (p Policy) Lifetime(ttl, renewBefore Field) (rotation.Lifetime, *reason.Problem) {
	if p.invalid != nil {
		return rotation.Lifetime{}, p.invalid
	}
	lifetime, err := override(p.base, ttl, renewBefore)
	if err != nil {
		return rotation.Lifetime{}, reason.InvalidLifetime.Wrap(err)
	}
	if lifetime.TTL < p.least {
		return rotation.Lifetime{}, reason.InvalidLifetime.Because("%s is %s, and the shortest that this kind of token can have is %s: raise it",
			ttl.Name, duration.Format(lifetime.TTL), duration.Format(p.least))
	}
	if tooShort := p.checkMaxTTL(); tooShort != nil {
		return rotation.Lifetime{}, tooShort
	}
	return lifetime.WithTTL(min(lifetime.TTL, p.most)), nil
}

func override(lifetime rotation.Lifetime, ttl, renewBefore Field) (rotation.Lifetime, error) {
	if !blank(ttl.Text) {
		value, err := duration.Parse(ttl.Text)
		if err != nil {
			return lifetime, fmt.Errorf("%s: %w", ttl.Name, err)
		}
		lifetime = lifetime.WithTTL(value)
	}
	if !blank(renewBefore.Text) {
		value, err := duration.Parse(renewBefore.Text)
		if err != nil {
			return lifetime, fmt.Errorf("%s: %w", renewBefore.Name, err)
		}
		if value >= lifetime.TTL {
			return lifetime, fmt.Errorf("%s is %s: make it less than the ttl, %s", renewBefore.Name, duration.Format(value), duration.Format(lifetime.TTL))
		}
		lifetime.RenewBefore = value
	}
	return lifetime, nil
}
