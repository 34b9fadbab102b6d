package hooks

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/batch"
	"github.com/latchkey-dev/latchkey/internal/broker"
	"github.com/latchkey-dev/latchkey/internal/hook"
	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/record"
)

// Registrations turns each entrypoint Secret into a Registration.
var Registrations = hook.Hook{
	Name:     "registrations",
	Bindings: append(hook.Quietly(hook.StandingEvents), entrypoints, brokerSecrets, registrations),
	Handle:   serveRegistrations,
}

var (
	entrypoints = hook.Binding[brokered]{
		Name: "entrypoints", Kind: kube.Secret, Namespace: hook.InModule, Labels: hook.Labelled(v1alpha1.LabelEntrypoint, "true"), Reads: hook.Version,
		Filter: func(object *unstructured.Unstructured) (brokered, bool) {
			return brokered{Entrypoint: record.PlaceOf(object), ResourceVersion: object.GetResourceVersion()}, true
		},
	}
	brokerSecrets = hook.Binding[brokered]{
		Name: "broker-secrets", Kind: kube.Secret, Namespace: hook.InModule, Labels: hook.Labelled(v1alpha1.LabelRole, ""), Reads: hook.Version, Filter: filterBrokered,
	}
	registrations = hook.Binding[brokered]{
		Name: "registrations", Kind: v1alpha1.GroupVersion.WithKind("Registration"), Reads: hook.Version, Filter: filterBrokered,
	}
)

// brokered only says which entrypoint to look at, and changes with every edit.
type brokered struct {
	Entrypoint      record.Place
	ResourceVersion string
	// NameHash is set for a Registration that is at the name that its label gives.
	NameHash string
}

func filterBrokered(object *unstructured.Unstructured) (brokered, bool) {
	source, _ := record.ParseMark(object)
	filtered := brokered{Entrypoint: record.Place{Namespace: source.Namespace, Name: source.Name}, ResourceVersion: object.GetResourceVersion()}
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
	seen := map[string][]string{}
	for _, object := range slices.Concat(entrypoints.All(in), brokerSecrets.All(in), registrations.All(in)) {
		if object.Entrypoint.Namespace != in.Namespace {
			continue
		}
		hashes := seen[object.Entrypoint.Name]
		if object.NameHash != "" {
			hashes = append(hashes, object.NameHash)
		}
		seen[object.Entrypoint.Name] = hashes
	}
	b := broker.Broker{API: in.API, Events: events, Namespace: in.Namespace, DefaultURL: in.Settings.Registrations.DefaultURL, Hold: in.Settings.Problem}
	var jobs []batch.Job
	for name, hashes := range seen {
		jobs = append(jobs, batch.Job{Do: func(ctx context.Context) { b.Serve(ctx, name, hashes) }})
	}
	batch.Run(ctx, jobs)
	return nil
}
