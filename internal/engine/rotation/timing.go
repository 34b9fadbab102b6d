package rotation

import (
	"crypto/sha256"
	"encoding/binary"
	"time"
)

// Tick is the time between scheduled runs. With the 10 s for which the API
// server caches a login, it bounds how long a token outlasts a deadline.
const Tick = 5 * time.Second

// Storable is the nearest time to t that a record can hold, and that is not taken for none.
func Storable(t time.Time) time.Time {
	first, last := time.Unix(0, 0).UTC(), time.Date(9999, 12, 31, 23, 59, 59, 0, time.UTC)
	switch {
	case t.Before(first):
		return first
	case t.After(last):
		return last
	default:
		return t.UTC()
	}
}

// Lifetime is how long a token lasts, and how much of that is left at renewal.
type Lifetime struct {
	TTL         time.Duration `json:"ttl"`
	RenewBefore time.Duration `json:"renewBefore"`
}

// Times are the moments in one token's life, by the API server's clock.
type Times struct {
	IssuedAt  time.Time `json:"issuedAt,omitzero"`
	RenewAt   time.Time `json:"renewAt,omitzero"`
	ExpiresAt time.Time `json:"expiresAt,omitzero"`
}

// IsZero reports whether there is no token.
func (t Times) IsZero() bool { return t.ExpiresAt.IsZero() }

// Valid reports whether there is a token that has not expired.
func (t Times) Valid(now time.Time) bool { return now.Before(t.ExpiresAt) }

// WithTTL returns a lifetime of ttl that renews at the same fraction.
func (l Lifetime) WithTTL(ttl time.Duration) Lifetime {
	if ttl == l.TTL {
		return l
	}
	scaled := time.Duration(float64(l.RenewBefore) / float64(l.TTL) * float64(ttl))
	return Lifetime{TTL: ttl, RenewBefore: scaled}
}

// Shortens reports whether the lifetime is known, and less than an earlier one.
func (l Lifetime) Shortens(earlier Lifetime) bool { return l.TTL != 0 && l.TTL < earlier.TTL }

// Overlap is the most tokens that renewals alone keep alive at once.
func (l Lifetime) Overlap() int {
	shortest := l.interval(1)
	return int((l.TTL-1)/shortest + 1)
}

// interval is the time from issue to renewal, for a jitter from 0 to 1. It is a
// tick short, because the next run may come a tick after the token is due.
func (l Lifetime) interval(jitter float64) time.Duration {
	full := l.TTL - l.RenewBefore
	early := time.Duration(float64(full) / 10 * jitter)
	return max((full - early - Tick).Truncate(time.Second), Tick)
}

// Ask is the lifetime to request for a token made now.
func (t Terms) Ask(now time.Time) time.Duration {
	if t.Deadline.IsZero() {
		return t.Lifetime.TTL
	}
	return min(t.Lifetime.TTL, t.Deadline.Sub(now))
}

// Schedule plans the renewal of a token from the lifetime that was granted.
// The key makes the jitter differ between credentials and not between runs.
func (t Terms) Schedule(key string, issuedAt, expiresAt time.Time) Times {
	times := Times{IssuedAt: issuedAt.UTC(), ExpiresAt: expiresAt.UTC()}
	if !t.Deadline.IsZero() && !expiresAt.Before(t.Deadline) {
		// The last token: the deadline comes before any renewal.
		times.RenewAt = times.ExpiresAt
		return times
	}
	granted := t.Lifetime.WithTTL(min(t.Lifetime.TTL, expiresAt.Sub(issuedAt)))
	times.RenewAt = times.IssuedAt.Add(granted.interval(fraction(key)))
	return times
}

// VerifyDue reports whether now is in the key's slot of each interval. A slot
// is two ticks wide, so that a run falls in it even if one is late.
func VerifyDue(key string, interval time.Duration, now time.Time) bool {
	offset := time.Duration(fraction(key) * float64(interval))
	shifted := now.Add(offset)
	return shifted.Sub(shifted.Truncate(interval)) < 2*Tick
}

// fraction maps a key evenly onto [0, 1).
func fraction(key string) float64 {
	sum := sha256.Sum256([]byte(key))
	return float64(binary.BigEndian.Uint32(sum[:])) / (1 << 32)
}
