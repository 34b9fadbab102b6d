package inventory

import (
	"cmp"
	"context"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/latchkey-dev/latchkey/internal/engine/credential"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/report/event"
)

// Scope is what a survey covers.
type Scope struct {
	// Namespace is empty for all.
	Namespace string
	// ClusterWide adds every cluster-scoped source, and not only those that publish in the namespace.
	ClusterWide bool
}

// Survey returns every credential in scope, with problems first. In one
// namespace only its Secrets must be readable, and what else was not is returned too.
func (r Reader) Survey(ctx context.Context, scope Scope) (items []Item, unseen []error, err error) {
	tolerate := func(failure error, inScope bool) {
		if scope.Namespace == "" || !apierrors.IsForbidden(failure) {
			err = cmp.Or(err, failure)
		} else if inScope {
			unseen = append(unseen, failure)
		}
	}
	seen := evidence{reader: r, published: map[record.Place]metav1.Object{}, warnings: map[types.UID]corev1.Event{}}
	if seen.now, err = r.API.Now(ctx); err != nil {
		return nil, nil, err
	}
	if seen.records, err = r.Records(ctx, scope.Namespace); err != nil {
		return nil, nil, err
	}
	if scope.Namespace != "" {
		atHome, failure := r.Records(ctx, r.Home)
		maps.Copy(seen.records, atHome)
		seen.unread = map[string]bool{r.Home: failure != nil}
		tolerate(failure, false)
	}
	published, failure := r.published(ctx, scope.Namespace)
	tolerate(failure, true)
	for i, secret := range published {
		seen.published[record.PlaceOf(&secret)] = &published[i]
	}
	namespaces := []string{scope.Namespace}
	if scope.Namespace != "" && scope.Namespace != metav1.NamespaceDefault {
		// That is where the Events about cluster-scoped sources are.
		namespaces = append(namespaces, metav1.NamespaceDefault)
	}
	for _, namespace := range namespaces {
		warnings, failure := event.List(ctx, r.API, namespace, client.MatchingFields{"type": corev1.EventTypeWarning})
		tolerate(failure, false)
		for _, warning := range warnings {
			seen.warnings[warning.InvolvedObject.UID] = warning
		}
	}
	var sources []Source
	for _, kind := range r.Capabilities.SourceKinds() {
		listed, failure := r.List(ctx, kind, scope.Namespace, labels.Everything())
		tolerate(failure, kind.Namespaced)
		sources = append(sources, listed...)
	}
	items = slices.DeleteFunc(seen.all(sources), func(item Item) bool {
		clusterScoped := item.Source.Namespace == ""
		return scope.Namespace != "" && cmp.Or(item.Secret.Namespace, item.Source.Namespace) != scope.Namespace && (!scope.ClusterWide || !clusterScoped)
	})
	return items, unseen, err
}

// Inspect returns one source's credentials with their Secrets. It uses as much as the user may read.
func (r Reader) Inspect(ctx context.Context, source Source) (items []Item, err error) {
	now, err := r.API.Now(ctx)
	if err != nil {
		return nil, err
	}
	store := source.Capability.Store(r.Home)
	for _, id := range source.Credentials {
		rec, recordErr := credential.FindRecord(ctx, r.API, store, store.RecordPlace(id))
		published, unread := kube.Find[corev1.Secret](ctx, r.API, id.Secret.Namespace, id.Secret.Name)
		for _, err := range []error{recordErr, unread} {
			if err != nil && !apierrors.IsForbidden(err) {
				return nil, err
			}
		}
		seen := evidence{now: now, reader: r, records: map[record.Place]*record.Stored{}, published: map[record.Place]metav1.Object{}}
		seen.unread = map[string]bool{store.Home(id): recordErr != nil}
		if rec != nil {
			seen.records[store.RecordPlace(id)] = rec
		}
		if published != nil && source.Owns(published) {
			seen.published[id.Secret] = published
		} else {
			published = nil
		}
		item := seen.item(id, &source)
		if item.Published, item.Unread = published, unread; unread != nil && recordErr != nil && source.problem(id.Secret) == nil {
			item.State, item.Message = Unknown, "you may not read this Secret"
		}
		items = append(items, item)
	}
	return append(items, source.loginItems(now)...), nil
}
