package hook

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/engine/credential"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/kube"
)

// Records watches the records of one capability. They are large, so runs share them.
func Records(capability v1alpha1.Capability) Binding[*credential.Anchor] {
	binding := Binding[*credential.Anchor]{
		Name: "records", Kind: kube.Secret, Namespace: InModule, Labels: Labelled(v1alpha1.LabelRecord, string(capability)), Fields: record.OfType,
		Reads: Reads{Annotation(record.AnnotationState)},
		Filter: func(object *unstructured.Unstructured) (*credential.Anchor, bool) {
			// Only a workload's record is watched outside the module's namespace, and its place does not depend on that.
			rec, believed := record.Believed(object, record.Type, object.GetNamespace())
			anchor := &credential.Anchor{Record: rec, UID: object.GetUID(), CreatedAt: object.GetCreationTimestamp().UTC()}
			return anchor, believed && rec.Capability == capability && object.GetDeletionTimestamp() == nil
		},
	}
	if capability == v1alpha1.CapabilityWorkload {
		binding.Namespace, binding.Limit = "", record.MaxWorkloadState
	}
	return binding
}

func published(capability v1alpha1.Capability) Binding[credential.Sighting] {
	return Binding[credential.Sighting]{
		Name: "published", Kind: kube.Secret, Labels: Labelled(v1alpha1.LabelCredential, capability.Credential()), Reads: Reads{Version},
		Filter: func(object *unstructured.Unstructured) (credential.Sighting, bool) {
			return credential.Sight(object), true
		},
	}
}

// CredentialBindings are what Input.Start reads.
func CredentialBindings(capability v1alpha1.Capability) []Watch {
	return append(Quietly(StandingEvents), Records(capability), published(capability))
}

// Start begins a run over one capability's credentials.
func (in *Input) Start(ctx context.Context, capability v1alpha1.Capability) (*credential.Run, error) {
	events, err := in.Events(ctx)
	if err != nil {
		return nil, err
	}
	records, sightings := Records(capability).All(in), published(capability).All(in)
	run := &credential.Run{
		API: in.API, Events: events, Log: in.Log, Now: events.Now, Namespace: in.Namespace,
		VerifyInterval: in.Settings.VerifyEvery(), Final: in.Settings.Off,
		Records:   make(map[record.Place]*credential.Anchor, len(records)),
		Published: make(map[record.Place]credential.Sighting, len(sightings)),
	}
	for _, rec := range records {
		run.Records[rec.RecordPlace(in.Namespace)] = rec
	}
	for _, sighting := range sightings {
		run.Published[sighting.Place] = sighting
	}
	return run, nil
}
