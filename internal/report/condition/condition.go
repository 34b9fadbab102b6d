// Package condition turns problems into status conditions. It imports only reason and apimachinery.
package condition

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/latchkey-dev/latchkey/internal/report/reason"
)

// Set is the conditions of one object, being brought up to date.
type Set struct {
	Conditions []metav1.Condition
	generation int64
	now        time.Time
}

// From starts with an object's conditions, whose transition times are kept.
func From(previous []metav1.Condition, generation int64, now time.Time) *Set {
	return &Set{Conditions: slices.Clone(previous), generation: generation, now: now}
}

// Report makes a condition false with the problem, or else true with the message.
func (s *Set) Report(name string, problem *reason.Problem, message string) {
	if problem != nil {
		s.Put(name, metav1.ConditionFalse, problem.Note())
	} else {
		s.Put(name, metav1.ConditionTrue, reason.Reason(name).Note("%s", message))
	}
}

// Put sets a condition.
func (s *Set) Put(name string, status metav1.ConditionStatus, why reason.Note) {
	meta.SetStatusCondition(&s.Conditions, metav1.Condition{
		Type: name, Status: status, Reason: string(why.Reason), Message: why.Message,
		ObservedGeneration: s.generation, LastTransitionTime: metav1.NewTime(s.now),
	})
}

// Drop removes a condition that no longer applies.
func (s *Set) Drop(name string) { meta.RemoveStatusCondition(&s.Conditions, name) }

// Time is t for a status, or nil if it is zero.
func Time(t time.Time) *metav1.Time {
	if t.IsZero() {
		return nil
	}
	return new(metav1.NewTime(t))
}
