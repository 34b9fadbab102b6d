package hook

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/engine/rotation"
	"github.com/latchkey-dev/latchkey/internal/kube/annotation"
	"github.com/latchkey-dev/latchkey/internal/kube/naming"
	"github.com/latchkey-dev/latchkey/internal/report/reason"
	"github.com/latchkey-dev/latchkey/internal/settings"
)

// Requester is what a filter keeps of any object that asks for credentials.
type Requester struct {
	record.Source
	CreatedAt      time.Time
	Rotate, Revoke string
	Suspended      bool
	// TTL and RenewBefore override the settings.
	TTL, RenewBefore settings.Field
	// Problem is the first fault found in the object.
	Problem *reason.Problem
}

// RequesterLimit is the Limit of every binding to a source.
const RequesterLimit = 1 << 10

// RequesterReads is what RequesterOf reads, and more.
func RequesterReads(more ...string) Reads {
	return append(Reads{
		Annotation(v1alpha1.AnnotationRotate), Annotation(v1alpha1.AnnotationRevoke), Annotation(v1alpha1.AnnotationSuspend),
		Annotation(v1alpha1.AnnotationTTL), Annotation(v1alpha1.AnnotationRenewBefore),
	}, more...)
}

// RequesterOf reads an object's identity and its latchkey.dev annotations.
func RequesterOf(object *unstructured.Unstructured) Requester {
	annotations := object.GetAnnotations()
	field := func(key string) settings.Field {
		return settings.Field{Name: "annotation " + key, Text: annotations[key]}
	}
	requester := Requester{
		Source:      record.SourceOf(object),
		CreatedAt:   object.GetCreationTimestamp().UTC(),
		Rotate:      trigger(annotations[v1alpha1.AnnotationRotate]),
		Revoke:      trigger(annotations[v1alpha1.AnnotationRevoke]),
		TTL:         field(v1alpha1.AnnotationTTL),
		RenewBefore: field(v1alpha1.AnnotationRenewBefore),
	}
	requester.Suspended, requester.Problem = annotation.Flag(annotations, v1alpha1.AnnotationSuspend, false)
	return requester
}

// trigger keeps a long value from filling the record that remembers it.
func trigger(value string) string {
	if len(value) > 64 {
		return naming.Digest(value)
	}
	return value
}

// Request is the part of a credential's request that is the same for every capability.
func (r Requester) Request(policy settings.Policy) rotation.Request {
	lifetime, problem := policy.Lifetime(r.TTL, r.RenewBefore)
	req := rotation.Request{
		Terms:     rotation.Terms{SourceUID: string(r.UID), Lifetime: lifetime, Rotate: r.Rotate, Revoke: r.Revoke},
		CreatedAt: r.CreatedAt,
		Stop:      policy.Disabled,
		Hold:      cmp.Or(problem, r.Problem),
	}
	if r.Suspended && req.Stop == nil {
		req.Stop = reason.Suspended.Because("no token is issued until annotation %s is removed", v1alpha1.AnnotationSuspend)
	}
	// A change to such a value cannot be seen, so no token may live that it might be meant to kill.
	if r.Revoke == TooLong {
		req.Stop = cmp.Or(req.Stop, overlong(v1alpha1.AnnotationRevoke))
	}
	if r.Rotate == TooLong {
		req.Hold = cmp.Or(req.Hold, overlong(v1alpha1.AnnotationRotate))
	}
	return req
}

func overlong(key string) *reason.Problem {
	return reason.InvalidAnnotation.Because("annotation %s is over %d KiB: shorten it", key, RequesterLimit>>10)
}

func (r Requester) age() (time.Time, record.Place) {
	return r.CreatedAt, record.Place{Namespace: r.Namespace, Name: r.Name}
}

// aged is any struct that embeds a Requester.
type aged interface {
	age() (time.Time, record.Place)
}

// OldestFirst sorts requesters, so that a limit or a conflict refuses the newest.
func OldestFirst[T aged](requesters []T) []T {
	slices.SortFunc(requesters, func(a, b T) int {
		aCreated, aPlace := a.age()
		bCreated, bPlace := b.age()
		return cmp.Or(aCreated.Compare(bCreated), cmp.Compare(aPlace.Namespace, bPlace.Namespace), cmp.Compare(aPlace.Name, bPlace.Name))
	})
	return requesters
}
