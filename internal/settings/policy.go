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

// NodePolicy is the policy for bootstrap tokens. One of four ticks is the
// shortest that is sure to be renewed in time.
func (s Settings) NodePolicy() Policy {
	p := s.policy("nodeTokens", s.NodeTokens.Tokens, 4*rotation.Tick, 0.75)
	p.invalid = cmp.Or(p.invalid, s.NodeTokens.Unsupported)
	return p
}

// MinBoundTTL is the least that TokenRequest grants.
const MinBoundTTL = 10 * time.Minute

// WorkloadPolicy is the policy for the tokens of WorkloadGroups.
func (s Settings) WorkloadPolicy() Policy {
	return s.policy("workloadTokens", s.WorkloadTokens.Tokens, MinBoundTTL, 0.5)
}

// AccessPolicy is the policy for the outputs of a ClusterAccess.
func (s Settings) AccessPolicy() Policy {
	return s.policy("clusterAccess", s.ClusterAccess, MinBoundTTL, 0.5)
}

// InvitationPolicy is the policy for the tokens of invitations, whose ttl the CRD always sets.
// Any ttl will do, because the token is revoked at the deadline.
func (s Settings) InvitationPolicy() Policy {
	return s.policy("invitations", Tokens{Enabled: s.Invitations.Enabled, TTL: "24h"}, 0, 0.5)
}

// RenewerPolicy is the policy for Latchkey's own credential in a remote cluster.
// It is never disabled, or Latchkey would lock itself out.
func (s Settings) RenewerPolicy() Policy {
	return s.policy("target", Tokens{Enabled: true, TTL: "7d"}, MinBoundTTL, 0.5)
}

// checkPolicies returns the first fault that would hold up one capability.
func (s Settings) checkPolicies() error {
	for _, policy := range []Policy{s.NodePolicy(), s.WorkloadPolicy(), s.AccessPolicy(), s.InvitationPolicy()} {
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

// policy takes the share of the ttl that is left at renewal by default.
func (s Settings) policy(key string, tokens Tokens, least time.Duration, left float64) Policy {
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
