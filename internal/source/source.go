// Package source reads what all objects that ask for credentials share: their identity,
// their annotations, and their place in a namespace's quota. It makes no request.
package source

import (
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/binding"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/engine/rotation"
	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/kube/annotation"
	"github.com/latchkey-dev/latchkey/internal/kube/naming"
	"github.com/latchkey-dev/latchkey/internal/report/reason"
	"github.com/latchkey-dev/latchkey/internal/settings"
)

// Object is what a filter keeps of any object that asks for credentials.
type Object struct {
	record.Source
	CreatedAt      time.Time
	Rotate, Revoke string
	Suspended      bool
	// TTL and RenewBefore override the settings.
	TTL, RenewBefore settings.Field
	// Problem is the first fault found in the object.
	Problem *reason.Problem
}

// Limit is the Limit of every binding to a source.
const Limit = 1 << 10

// Reads is what Of reads of a kind, and more. Of one of Latchkey's own, it is the whole spec and the status.
func Reads(kind kube.Kind, more ...string) (reads binding.Reads) {
	for _, key := range []string{
		v1alpha1.AnnotationRotate, v1alpha1.AnnotationRevoke, v1alpha1.AnnotationSuspend, v1alpha1.AnnotationTTL, v1alpha1.AnnotationRenewBefore,
	} {
		reads = append(reads, binding.Annotation(key))
	}
	if kind.Own() {
		reads = append(reads, ".spec", ".status")
	}
	return append(reads, more...)
}

// Of reads an object's identity and its latchkey.dev annotations. Latchkey's own kinds have their lifetimes in the spec.
func Of(object *unstructured.Unstructured) Object {
	annotations := object.GetAnnotations()
	field := func(key string) settings.Field {
		return settings.Field{Name: "annotation " + key, Text: annotations[key]}
	}
	o := Object{
		Source:      record.SourceOf(object),
		CreatedAt:   object.GetCreationTimestamp().UTC(),
		Rotate:      trigger(annotations[v1alpha1.AnnotationRotate]),
		Revoke:      trigger(annotations[v1alpha1.AnnotationRevoke]),
		TTL:         field(v1alpha1.AnnotationTTL),
		RenewBefore: field(v1alpha1.AnnotationRenewBefore),
	}
	if object.GroupVersionKind().Group == v1alpha1.GroupVersion.Group {
		o.TTL, o.RenewBefore = inSpec(object, "ttl"), inSpec(object, "renewBefore")
	}
	o.Suspended, o.Problem = annotation.Flag(annotations, v1alpha1.AnnotationSuspend, false)
	return o
}

func inSpec(object *unstructured.Unstructured, name string) settings.Field {
	text, _, _ := unstructured.NestedString(object.Object, "spec", name)
	return settings.Field{Name: "spec." + name, Text: text}
}

// Filter is for a kind of which nothing else has to be kept.
func Filter(object *unstructured.Unstructured) (Object, bool) {
	return Of(object), object.GetDeletionTimestamp() == nil
}

// trigger keeps a long value from filling the record that remembers it.
func trigger(value string) string {
	if len(value) > 64 {
		return naming.Digest(value)
	}
	return value
}

// Desired is the part of a credential's request that is the same for every capability.
func (o Object) Desired(policy settings.Policy) rotation.Desired {
	lifetime, problem := policy.Lifetime(o.TTL, o.RenewBefore)
	desired := rotation.Desired{
		Terms:     rotation.Terms{SourceUID: string(o.UID), Lifetime: lifetime, Rotate: o.Rotate, Revoke: o.Revoke},
		CreatedAt: o.CreatedAt,
	}
	desired.Stops.Add(rotation.TurnedOff, policy.Disabled)
	desired.Holds.Add(rotation.BadLifetime, problem)
	desired.Holds.Add(rotation.BadSource, o.Problem)
	if o.Suspended {
		desired.Stops.Add(rotation.Suspended, reason.Suspended.Because("no token is issued until annotation %s is removed", v1alpha1.AnnotationSuspend))
	}
	// A change to such a value cannot be seen, so no token may live that it might be meant to kill.
	if o.Revoke == binding.TooLong {
		desired.Stops.Add(rotation.RevokeUnreadable, overlong(v1alpha1.AnnotationRevoke))
	}
	if o.Rotate == binding.TooLong {
		desired.Holds.Add(rotation.RotateUnreadable, overlong(v1alpha1.AnnotationRotate))
	}
	return desired
}

func overlong(key string) *reason.Problem {
	return reason.InvalidAnnotation.Because("annotation %s is over %d KiB: shorten it", key, Limit>>10)
}
