package watch

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/binding"
	"github.com/latchkey-dev/latchkey/internal/engine/credential"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/kube"
)

// Records watches the records in one store. They are large, so runs share them.
func Records(store record.Store) binding.Binding[*record.Stored] {
	records := binding.Binding[*record.Stored]{
		Name: "records", Kind: kube.Secret, Namespace: binding.InModule,
		Labels: binding.Labelled(v1alpha1.LabelRecord, string(store.Capability)), Fields: record.OfType,
		Reads: binding.Reads{binding.Annotation(record.AnnotationState)},
		Filter: func(object *unstructured.Unstructured) (*record.Stored, bool) {
			// Only the host knows the module's namespace. The watch is limited to it wherever that matters.
			watched := store
			watched.Namespace = object.GetNamespace()
			rec, believed := watched.Believed(object, record.Type)
			return &rec, believed && !rec.Deleting
		},
	}
	if store.Location == record.BesideSecret {
		records.Namespace, records.Limit = "", record.MaxTenantState
	}
	return records
}

func published(store record.Store) binding.Binding[credential.SecretMeta] {
	return binding.Binding[credential.SecretMeta]{
		Name: "published", Kind: kube.Secret, Labels: binding.Labelled(v1alpha1.LabelCredential, store.Label), Reads: binding.Reads{binding.Version},
		Filter: func(object *unstructured.Unstructured) (credential.SecretMeta, bool) {
			return credential.MetaOf(object), true
		},
	}
}

// CredentialBindings are what Credentials reads, beside LastingEvents.
func CredentialBindings(store record.Store) []binding.Watch {
	return []binding.Watch{Records(store), published(store)}
}

// Credentials reads the clock, and gathers what the snapshots have of one store's credentials.
func Credentials(ctx context.Context, in *binding.Input, store record.Store) (*credential.View, error) {
	events, err := Events(ctx, in)
	if err != nil {
		return nil, err
	}
	records, secrets := Records(store).All(in), published(store).All(in)
	view := &credential.View{
		Store: store, API: in.API, Events: events, Log: in.Log, Now: events.Now,
		VerifyInterval: in.Settings.VerifyEvery(), Final: in.Settings.Off,
		Records:   make(map[record.Place]*record.Stored, len(records)),
		Published: make(map[record.Place]credential.SecretMeta, len(secrets)),
	}
	for _, rec := range records {
		view.Records[store.RecordPlace(rec.ID)] = rec
	}
	for _, meta := range secrets {
		view.Published[meta.Place] = meta
	}
	return view, nil
}
