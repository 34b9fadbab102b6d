// Package reason names why Latchkey issues, revokes or refuses. Users see these
// names in Events, conditions and annotations. It imports nothing of Latchkey's.
package reason

import (
	"errors"
	"fmt"
	"strings"
)

// Reason is one CamelCase word from the lists in this package.
type Reason string

// maxMessage keeps a message that quotes user input within an Event's limit.
const maxMessage = 1000

// Problem is a reason, with a message that gives the cause and the cure.
type Problem struct {
	Reason  Reason `json:"reason"`
	Message string `json:"message"`
}

// Because makes a Problem with this reason.
func (r Reason) Because(format string, args ...any) *Problem {
	message := fmt.Sprintf(format, args...)
	if len(message) > maxMessage {
		// The cure comes last, so the cut is made in the middle.
		message = message[:maxMessage/2-2] + "..." + message[len(message)-maxMessage/2+1:]
	}
	return &Problem{Reason: r, Message: strings.ToValidUTF8(message, "?")}
}

// Wrap returns the Problem inside err, or else makes one with this reason.
func (r Reason) Wrap(err error) *Problem {
	if err == nil {
		return nil
	}
	if p, ok := errors.AsType[*Problem](err); ok {
		return p
	}
	return r.Because("%v", err)
}

// In reports whether err is a Problem with this reason.
func (r Reason) In(err error) bool {
	p, ok := errors.AsType[*Problem](err)
	return ok && p.Reason == r
}

func (p *Problem) Error() string { return p.Message }

// Equal compares two problems, either of which may be nil.
func (p *Problem) Equal(other *Problem) bool {
	if p == nil || other == nil {
		return p == other
	}
	return *p == *other
}
