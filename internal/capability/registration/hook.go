package registration

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/binding"
	"github.com/latchkey-dev/latchkey/internal/capability"
	"github.com/latchkey-dev/latchkey/internal/engine/batch"
	"github.com/latchkey-dev/latchkey/internal/engine/credential"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/kube"
)

var hook = capability.Hook{Name: "registrations", Bindings: []binding.Watch{entrypoints, ownSecrets, registrations}, Handle: serve}

var (
	entrypoints = binding.Binding[related]{
		Name: "entrypoints", Kind: kube.Secret, Namespace: binding.InModule, Labels: binding.Labelled(v1alpha1.LabelEntrypoint, "true"), Reads: binding.Reads{binding.Version},
		Filter: func(object *unstructured.Unstructured) (related, bool) {
			return related{Entrypoint: record.PlaceOf(object), ResourceVersion: object.GetResourceVersion()}, true
		},
	}
	relatedReads = binding.Reads{binding.Version, binding.Annotation(v1alpha1.AnnotationSource), binding.Label(v1alpha1.LabelNameHash)}
	ownSecrets   = binding.Binding[related]{
		Name: "own-secrets", Kind: kube.Secret, Namespace: binding.InModule, Labels: binding.Labelled(v1alpha1.LabelRole, ""), Reads: relatedReads, Filter: filterRelated,
	}
	registrations = binding.Binding[related]{
		Name: "registrations", Kind: Kind.Best(), Reads: relatedReads, Filter: filterRelated,
	}
)

// related only says which entrypoint to look at, and changes with every edit.
type related struct {
	Entrypoint      record.Place
	ResourceVersion string
	// CreatedAt is zero for the entrypoint itself.
	CreatedAt time.Time
	// NameHash is set for a Registration that is at the name that its label gives.
	NameHash string
}

func filterRelated(object *unstructured.Unstructured) (related, bool) {
	source, _ := record.ParseMark(object)
	filtered := related{
		Entrypoint:      record.Place{Namespace: source.Namespace, Name: source.Name},
		ResourceVersion: object.GetResourceVersion(), CreatedAt: object.GetCreationTimestamp().UTC(),
	}
	if hash := object.GetLabels()[v1alpha1.LabelNameHash]; object.GetName() == objectName(hash) {
		filtered.NameHash = hash
	}
	return filtered, source.Kind == kube.Secret.Kind
}

func serve(ctx context.Context, p *capability.Pass) (credential.Statuses, error) {
	if p.Settings.Problem == nil && !p.Settings.Registrations.Enabled {
		p.Log.Debug("skipped: registrations are turned off")
		return nil, nil
	}
	seen := map[string]Seen{}
	for _, object := range slices.Concat(entrypoints.All(p.Input), ownSecrets.All(p.Input), registrations.All(p.Input)) {
		if object.Entrypoint.Namespace != p.Namespace {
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
	r := reconciler{API: p.API, Events: p.View.Events, Namespace: p.Namespace, DefaultURL: p.Settings.Registrations.DefaultURL, Hold: p.Settings.Problem}
	var jobs []batch.Job
	for name, own := range seen {
		jobs = append(jobs, batch.Job{Do: func(ctx context.Context) { r.Serve(ctx, name, own) }})
	}
	batch.Main.Run(ctx, p.Log, jobs)
	return nil, nil
}
