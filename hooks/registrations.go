package hooks

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	hook "github.com/latchkey-dev/latchkey/internal/binding"
	broker "github.com/latchkey-dev/latchkey/internal/capability/registration"
	"github.com/latchkey-dev/latchkey/internal/engine/batch"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/kube"
)

// Registrations turns each entrypoint Secret into a Registration.
var Registrations = hook.Hook{
	Name:     "registrations",
	Bindings: append(hook.Quietly(hook.StandingEvents), entrypoints, brokerSecrets, registrations),
	Handle:   serveRegistrations,
}

var (
	entrypoints = hook.Binding[brokered]{
		Name: "entrypoints", Kind: kube.Secret, Namespace: hook.InModule, Labels: hook.Labelled(v1alpha1.LabelEntrypoint, "true"), Reads: hook.Reads{hook.Version},
		Filter: func(object *unstructured.Unstructured) (brokered, bool) {
			return brokered{Entrypoint: record.PlaceOf(object), ResourceVersion: object.GetResourceVersion()}, true
		},
	}
	brokeredReads = hook.Reads{hook.Version, hook.Annotation(v1alpha1.AnnotationSource), hook.Label(v1alpha1.LabelNameHash)}
	brokerSecrets = hook.Binding[brokered]{
		Name: "broker-secrets", Kind: kube.Secret, Namespace: hook.InModule, Labels: hook.Labelled(v1alpha1.LabelRole, ""), Reads: brokeredReads, Filter: filterBrokered,
	}
	registrations = hook.Binding[brokered]{
		Name: "registrations", Kind: v1alpha1.GroupVersion.WithKind("Registration"), Reads: brokeredReads, Filter: filterBrokered,
	}
)

// brokered only says which entrypoint to look at, and changes with every edit.
type brokered struct {
	Entrypoint      record.Place
	ResourceVersion string
	// CreatedAt is zero for the entrypoint itself.
	CreatedAt time.Time
	// NameHash is set for a Registration that is at the name that its label gives.
	NameHash string
}

func filterBrokered(object *unstructured.Unstructured) (brokered, bool) {
	source, _ := record.ParseMark(object)
	filtered := brokered{
		Entrypoint:      record.Place{Namespace: source.Namespace, Name: source.Name},
		ResourceVersion: object.GetResourceVersion(), CreatedAt: object.GetCreationTimestamp().UTC(),
	}
	if hash := object.GetLabels()[v1alpha1.LabelNameHash]; object.GetName() == broker.RegistrationName(hash) {
		filtered.NameHash = hash
	}
	return filtered, source.Kind == kube.Secret.Kind
}

func serveRegistrations(ctx context.Context, in *hook.Input) error {
	events, err := in.Events(ctx)
	if err != nil {
		return err
	}
	defer in.Report(events.Now, nil)
	if in.Settings.Problem == nil && !in.Settings.Registrations.Enabled {
		return nil
	}
	seen := map[string]broker.Seen{}
	for _, object := range slices.Concat(entrypoints.All(in), brokerSecrets.All(in), registrations.All(in)) {
		if object.Entrypoint.Namespace != in.Namespace {
			continue
		}
		own := seen[object.Entrypoint.Name]
		if object.NameHash != "" {
			own.NameHashes = append(own.NameHashes, object.NameHash)
		}
		if object.CreatedAt.After(own.Newest) {
			own.Newest = object.CreatedAt
		}
		seen[object.Entrypoint.Name] = own
	}
	b := broker.Broker{API: in.API, Events: events, Namespace: in.Namespace, DefaultURL: in.Settings.Registrations.DefaultURL, Hold: in.Settings.Problem}
	var jobs []batch.Job
	for name, own := range seen {
		jobs = append(jobs, batch.Job{Do: func(ctx context.Context) { b.Serve(ctx, name, own) }})
	}
	batch.Run(ctx, jobs)
	return nil
}
