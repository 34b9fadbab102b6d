package settings

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/latchkey-dev/latchkey/internal/duration"
	"github.com/latchkey-dev/latchkey/internal/reason"
	"github.com/latchkey-dev/latchkey/internal/rotation"
)

// Policy is what the settings say about one capability's lifetimes.
type Policy struct {
	// Disabled is the reason to stop if the capability is turned off. Invalid settings never turn anything off.
	Disabled *reason.Problem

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

// Check returns every fault in the settings, those that hold up only one capability too.
func (s Settings) Check() error {
	if s.Problem != nil {
		return s.Problem
	}
	var errs []error
	for _, policy := range []Policy{s.NodePolicy(), s.WorkloadPolicy(), s.AccessPolicy()} {
		if policy.invalid != nil {
			errs = append(errs, policy.invalid)
		}
	}
	return errors.Join(errs...)
}

// policy takes the share of the ttl that is left at renewal by default.
func (s Settings) policy(key string, tokens Tokens, least time.Duration, left float64) Policy {
	p := Policy{invalid: s.Problem, least: least}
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
	if least := cmp.Or(p.least, MinBoundTTL); p.most < least {
		return rotation.Lifetime{}, reason.InvalidLifetime.Because("the setting maxTTL is %s, and the shortest that this kind of token can have is %s: raise it",
			duration.Format(p.most), duration.Format(least))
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
