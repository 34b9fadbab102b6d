// Package rotation decides what to do with one credential: keep, issue, revoke
// or refuse. It is pure. It imports no client and no SDK, and is given the time.
package rotation

import (
	"time"

	"github.com/latchkey-dev/latchkey/internal/kube/naming"
	"github.com/latchkey-dev/latchkey/internal/report/reason"
)

// Terms are what a source asks of its tokens. Desired has the terms wanted
// now, and State has those under which tokens were last issued.
type Terms struct {
	// SourceUID tells a source from an earlier one of the same name.
	SourceUID string `json:"sourceUID,omitempty"`
	// Identity is a digest of who the token is. A change revokes. Empty is unknown.
	Identity string `json:"identity,omitempty"`
	// Content is a digest of all else that is published. A change rotates.
	Content string `json:"content,omitempty"`
	// Lifetime is zero when unknown.
	Lifetime Lifetime `json:"lifetime,omitzero"`
	// Deadline, if set, is when access ends for good.
	Deadline time.Time `json:"deadline,omitzero"`
	// Rotate and Revoke are the values of the trigger annotations.
	Rotate string `json:"rotate,omitempty"`
	Revoke string `json:"revoke,omitempty"`
}

// Digest changes whenever the terms do.
func (t Terms) Digest() string {
	return naming.Digest(t.SourceUID, t.Identity, t.Content, t.Lifetime.TTL.String(), t.Lifetime.RenewBefore.String(),
		t.Deadline.UTC().Format(time.RFC3339), t.Rotate, t.Revoke)
}

// Desired is what a source asks of one credential.
type Desired struct {
	Terms
	// CreatedAt is when the source was created.
	CreatedAt time.Time
	// Stops revoke every token and issue none.
	Stops Ranked[StopCause]
	// Holds issue none, but leave the valid ones alone.
	Holds Ranked[HoldCause]
}

// Output is how the published Secret compares with the record.
type Output int

// The states of a published Secret.
const (
	// Missing is no Secret at that name.
	Missing Output = iota
	// Intact is the Secret as it was published.
	Intact
	// Altered is Latchkey's Secret with other content.
	Altered
	// Replaced is a Secret marked as Latchkey's, but not the object that was published.
	Replaced
)

// Observed is what exists for a request.
type Observed struct {
	State  State
	Output Output
	// Obstacle, if set, is why the Secret at that name cannot be written.
	Obstacle *reason.Problem
}

// Action is what to do with a credential.
type Action int

// The actions. After Revoke, decide again: the answer is Issue or Refuse.
const (
	Keep Action = iota
	Issue
	Revoke
	Refuse
)

// Decision is an action with its reason.
type Decision struct {
	Action Action
	Reason reason.Reason
	// Problem is set with Refuse.
	Problem *reason.Problem
}
