package rotation

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/latchkey-dev/latchkey/internal/report/reason"
)

var (
	noon       = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	fourHours  = Lifetime{TTL: 4 * time.Hour, RenewBefore: 3 * time.Hour}
	suspension = Ranked[StopCause]{Suspended, reason.Suspended.Because("suspended")}
	invalid    = Ranked[HoldCause]{BadSource, reason.InvalidAnnotation.Because("banana")}
	failed     = reason.IssueFailed.Because("quota")
)

// atRest is a credential issued at noon, a minute later.
func atRest() input {
	desired := Desired{Terms: Terms{SourceUID: "u", Identity: "i", Content: "c", Lifetime: fourHours, Rotate: "1", Revoke: "1"}}
	state := State{}.Issued(desired, reason.Created, desired.Schedule("key", noon, noon.Add(4*time.Hour)))
	return input{Desired: desired, Observed: Observed{State: state, Output: Intact}, now: noon.Add(time.Minute)}
}

func TestDecide(t *testing.T) {
	for _, tc := range []struct {
		name   string
		change func(*input)
		action Action
		why    reason.Reason
	}{
		{"nothing changed", func(*input) {}, Keep, ""},
		{"nothing exists", func(in *input) { in.Observed = Observed{} }, Issue, reason.Created},
		{"a second before renewal", func(in *input) { in.now = in.State.Current.RenewAt.Add(-time.Second) }, Keep, ""},
		{"at renewal", func(in *input) { in.now = in.State.Current.RenewAt }, Issue, reason.Due},
		{"a second before expiry", func(in *input) { in.now = noon.Add(4*time.Hour - time.Second) }, Issue, reason.Due},
		{"at expiry", func(in *input) { in.now = noon.Add(4 * time.Hour) }, Issue, reason.Expired},
		{"a new rotate value", func(in *input) { in.Rotate = "2" }, Issue, reason.RotateRequested},
		{"a new revoke value", func(in *input) { in.Revoke = "2" }, Revoke, reason.RevokeRequested},
		{"triggers removed", func(in *input) { in.Rotate, in.Revoke = "", "" }, Keep, ""},
		{"new content", func(in *input) { in.Content = "d" }, Issue, reason.SpecChanged},
		{"a longer lifetime", func(in *input) { in.Lifetime.TTL += time.Second }, Issue, reason.SpecChanged},
		{"a shorter lifetime", func(in *input) { in.Lifetime.TTL -= time.Second }, Revoke, reason.LifetimeReduced},
		{"a new identity", func(in *input) { in.Identity = "j" }, Revoke, reason.IdentityChanged},
		{"a new source of the same name", func(in *input) { in.SourceUID = "v" }, Revoke, reason.SourceReplaced},
		{"an edited Secret", func(in *input) { in.Output = Altered }, Issue, reason.SecretAltered},
		{"a deleted Secret", func(in *input) { in.Output = Missing }, Revoke, reason.SecretDeleted},
		{"a Secret deleted and restored", func(in *input) { in.Output = Replaced }, Revoke, reason.SecretDeleted},
		{"a first token that was never published", func(in *input) { in.Observed = Observed{State: State{}.Opened(in.Desired)} }, Revoke, reason.Interrupted},
		{"a renewal that was published and not recorded", func(in *input) { in.now, in.Output = in.State.Current.RenewAt, Altered }, Issue, reason.Due},
		{"a rejected token", func(in *input) { in.State = in.State.Rejected() }, Issue, reason.TokenRejected},
		{"suspended", func(in *input) { in.Stops = suspension }, Revoke, reason.Suspended},
		{"suspended and revoked", func(in *input) {
			in.Stops = suspension
			in.State = in.State.Revoked(in.Desired, reason.Suspended)
		}, Refuse, reason.Suspended},
		{"resumed", func(in *input) { in.State = in.State.Revoked(Desired{Stops: suspension}, reason.Suspended) }, Issue, reason.Resumed},
		{"resumed before the revocation succeeded", func(in *input) { in.State.Revoking = reason.Suspended }, Revoke, reason.Suspended},
		{"unreadable terms revoke nothing", func(in *input) { in.Holds, in.Identity, in.Lifetime = invalid, "", Lifetime{} }, Refuse, reason.InvalidAnnotation},
		{"unreadable terms do not block a revocation", func(in *input) { in.Holds, in.Revoke = invalid, "2" }, Revoke, reason.RevokeRequested},
		{"a deadline at the token's expiry", func(in *input) { in.Deadline = noon.Add(4 * time.Hour) }, Issue, reason.SpecChanged},
		{"a deadline before the token's expiry", func(in *input) { in.Deadline = noon.Add(4*time.Hour - time.Second) }, Revoke, reason.LifetimeReduced},
		{"at the deadline", func(in *input) { in.Deadline = in.now }, Revoke, reason.Ended},
		{"just after two failures", func(in *input) { fail(in, Tick-time.Second) }, Refuse, reason.IssueFailed},
		{"a tick after two failures", func(in *input) { fail(in, Tick) }, Issue, reason.SpecChanged},
		{"an edit just after two failures", func(in *input) { fail(in, 0); in.Content = "e" }, Issue, reason.SpecChanged},
		{"the fourth repair in a row", func(in *input) { in.Output, in.State.Repairs = Altered, Repairs{3, in.now} }, Issue, reason.SecretAltered},
		{"the fifth repair in a row", func(in *input) { in.Output, in.State.Repairs = Altered, Repairs{4, in.now} }, Refuse, reason.SecretContended},
	} {
		t.Run(tc.name, func(t *testing.T) {
			in := atRest()
			tc.change(&in)
			got := Decide(in.Desired, in.Observed, in.now)
			require.Equal(t, tc.action, got.Action)
			require.Equal(t, tc.why, got.Reason)
		})
	}
}

func fail(in *input, ago time.Duration) {
	in.Content = "d"
	for range promptAttempts {
		in.State = in.State.Failed(in.Desired, failed, in.now.Add(-ago))
	}
}
