package credential

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/kube"
)

// FindRecord reads the record at a place live. It returns nil unless there is one that is believed.
func FindRecord(ctx context.Context, api client.Reader, store record.Store, place record.Place) (*record.Stored, error) {
	found, err := kube.Find[corev1.Secret](ctx, api, place.Namespace, place.Name)
	if found == nil {
		return nil, err
	}
	if rec, believed := store.Believed(found, found.Type); believed {
		return &rec, nil
	}
	return nil, nil
}

// ListRecords lists the records in a namespace, or in all, that are believed.
func ListRecords(ctx context.Context, api client.Reader, stores record.Stores, namespace string) (map[record.Place]*record.Stored, error) {
	secrets, err := kube.ListMetadata(ctx, api, kube.Secret, client.InNamespace(namespace),
		client.HasLabels{v1alpha1.LabelRecord}, client.MatchingFields(record.OfType))
	records := map[record.Place]*record.Stored{}
	for _, found := range secrets {
		if rec, believed := stores.Believed(&found, record.Type); believed {
			records[record.PlaceOf(&found)] = &rec
		}
	}
	return records, err
}
