package hook

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/credential"
	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/record"
)

// StoredRecord is a record, and where it was found.
type StoredRecord struct {
	Place  record.Place
	Anchor *credential.Anchor
}

// Records watches the records of one capability.
func Records(capability v1alpha1.Capability) Binding[StoredRecord] {
	binding := Binding[StoredRecord]{
		Name: "records", Kind: kube.Secret, Labels: Labelled(v1alpha1.LabelRecord, string(capability)),
		Fields: map[string]string{"type": string(record.Type)},
		Filter: func(object *unstructured.Unstructured) (StoredRecord, bool) {
			rec, readable := record.Decode(object)
			usable := readable && rec.Capability == capability && object.GetDeletionTimestamp() == nil
			return StoredRecord{Place: record.PlaceOf(object), Anchor: &credential.Anchor{Record: rec, UID: object.GetUID()}}, usable
		},
	}
	if capability != v1alpha1.CapabilityWorkload {
		binding.Namespace = InModule
	}
	return binding
}

func published(capability v1alpha1.Capability) Binding[credential.Sighting] {
	return Binding[credential.Sighting]{
		Name: "published", Kind: kube.Secret, Labels: Labelled(v1alpha1.LabelCredential, capability.Credential()), Reads: Version,
		Filter: func(object *unstructured.Unstructured) (credential.Sighting, bool) {
			return credential.Sighting{Place: record.PlaceOf(object), UID: object.GetUID(), ResourceVersion: object.GetResourceVersion()}, true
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
		VerifyInterval: in.Settings.VerifyEvery(),
		Records:        make(map[record.Place]*credential.Anchor, len(records)),
		Published:      make(map[record.Place]credential.Sighting, len(sightings)),
	}
	for _, stored := range records {
		run.Records[stored.Place] = stored.Anchor
	}
	for _, sighting := range sightings {
		run.Published[sighting.Place] = sighting
	}
	return run, nil
}
