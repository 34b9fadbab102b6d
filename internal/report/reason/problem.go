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

// Note is a reason with a message, as an Event or a condition shows it. It may report a success.
type Note struct {
	Reason  Reason `json:"reason"`
	Message string `json:"message"`
}

// Problem is why something is not as it was asked for. Its message gives the cause and the cure.
type Problem Note

// Note makes a Note with this reason.
func (r Reason) Note(format string, args ...any) Note {
	message := fmt.Sprintf(format, args...)
	if len(message) > maxMessage {
		// The cure comes last, so the cut is made in the middle.
		message = message[:maxMessage/2-2] + "..." + message[len(message)-maxMessage/2+1:]
	}
	return Note{Reason: r, Message: strings.ToValidUTF8(message, "?")}
}

// Because makes a Problem with this reason.
func (r Reason) Because(format string, args ...any) *Problem {
	return new(Problem(r.Note(format, args...)))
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

// Note is the problem as users are told of it.
func (p *Problem) Note() Note { return Note(*p) }

// Equal compares two problems, either of which may be nil.
func (p *Problem) Equal(other *Problem) bool {
	if p == nil || other == nil {
		return p == other
	}
	return *p == *other
}
