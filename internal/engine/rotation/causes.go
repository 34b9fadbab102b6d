package rotation

import (
	"github.com/latchkey-dev/latchkey/internal/report/reason"
)

// StopCause is a kind of reason to revoke every token and issue none.
type StopCause int

// The causes of a stop. Where several apply, the user is told of the first.
const (
	// RevocationUnfinished outranks the wish that it has not met yet.
	RevocationUnfinished StopCause = iota
	TurnedOff
	Suspended
	// RevokeUnreadable is a revoke annotation in which a change cannot be seen.
	RevokeUnreadable
	// NoIdentity is an account that does not exist, or may not be used.
	NoIdentity
	// Unsafe is a token that could do more than it should.
	Unsafe
)

// HoldCause is a kind of reason to issue nothing, and leave the valid tokens alone.
type HoldCause int

// The causes of a hold. Where several apply, the user is told of the first. What
// the source's author has to correct comes before what is only awaited.
const (
	OverQuota HoldCause = iota
	NotAdmitted
	// BadLifetime is in the settings, or in the source's overrides of them.
	BadLifetime
	// BadSource is an annotation or a spec that cannot be read.
	BadSource
	RotateUnreadable
	NoAccountNamespace
	BadTarget
	BadOutput
	// SourceUnprepared is a source on which Latchkey has yet to note something.
	SourceUnprepared
	// NoConsumer is the lack of the system that the token is for.
	NoConsumer
	NoAddress
	// NoRights is an account, a binding or a role that is not there yet.
	NoRights
	// NoPolicy is an admission policy that has to confine the token, and is not in force.
	NoPolicy
	// NoContent is anything else that the Secret needs beside the token.
	NoContent
	TargetDown
	// NoRoom is a limit on live tokens.
	NoRoom
	// SecretClaimed is a Secret that another source is about to make.
	SecretClaimed
)

// Ranked keeps the problem whose cause comes first in its list, in whatever order they are added.
type Ranked[Cause StopCause | HoldCause] struct {
	cause   Cause
	problem *reason.Problem
}

// Add notes a problem, which may be nil.
func (r *Ranked[Cause]) Add(cause Cause, problem *reason.Problem) {
	if problem != nil && (r.problem == nil || cause < r.cause) {
		r.cause, r.problem = cause, problem
	}
}

// First is the problem that the user is told of, or nil.
func (r Ranked[Cause]) First() *reason.Problem { return r.problem }

// Is reports whether the first problem has this cause.
func (r Ranked[Cause]) Is(cause Cause) bool { return r.problem != nil && r.cause == cause }
