package inventory

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/latchkey-dev/latchkey/internal/capability"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/kube"
)

// Source is an object of a kind that can ask for tokens.
type Source struct {
	record.Source
	Object *unstructured.Unstructured
	// Credentials are the Secrets that it asks for, and Logins its logins in words. With neither, it has no Capability.
	Credentials []record.ID
	Logins      []string
	Capability  capability.Descriptor
}

// Asks reports whether it asks Latchkey for anything.
func (s Source) Asks() bool { return len(s.Credentials)+len(s.Logins) > 0 }

// EndsAt is zero unless the source has an end.
func (s Source) EndsAt() time.Time {
	if endsAt := s.Capability.Plugin.EndsAt; endsAt != nil {
		return endsAt(s.Object)
	}
	return time.Time{}
}

func (r Reader) sourceOf(object *unstructured.Unstructured) Source {
	source := Source{Source: record.SourceOf(object), Object: object}
	for _, d := range r.Capabilities.WithTokens() {
		if d.Kind.GroupKind != object.GroupVersionKind().GroupKind() {
			continue
		}
		asked := Source{Source: source.Source, Object: object, Credentials: d.Credentials(object, r.Home), Capability: d}
		if d.Logins != nil {
			asked.Logins = d.Logins(object)
		}
		if asked.Asks() {
			source = asked
		}
	}
	return source
}

// KindNamed takes a kind as kubectl does: singular, plural or short, with or without its group.
func (r Reader) KindNamed(name string) (kube.Kind, error) {
	bare, _, _ := strings.Cut(strings.ToLower(name), ".")
	var known []string
	for _, kind := range r.Capabilities.SourceKinds() {
		singular := strings.ToLower(kind.Kind)
		if slices.Contains([]string{singular, kind.Plural(), cmp.Or(kind.Short, singular)}, bare) {
			return kind, nil
		}
		known = append(known, singular)
	}
	return kube.Kind{}, fmt.Errorf("%.40q is not %s", name, OneOf(known))
}

// OneOf joins words as "a, b or c".
func OneOf(words []string) string {
	if len(words) < 2 {
		return strings.Join(words, "")
	}
	return strings.Join(words[:len(words)-1], ", ") + " or " + words[len(words)-1]
}

// Argument is the source as a command takes it.
func Argument(source record.Source) string {
	argument := strings.ToLower(source.Kind) + "/" + source.Name
	if source.Namespace != "" {
		argument += " -n " + source.Namespace
	}
	return argument
}

// Get reads one source. The namespace is ignored for a kind that has none.
func (r Reader) Get(ctx context.Context, kind kube.Kind, namespace, name string) (source Source, err error) {
	for _, version := range kind.Versions {
		object := &unstructured.Unstructured{}
		object.SetGroupVersionKind(kind.WithVersion(version))
		if err = r.API.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, object); !apierrors.IsNotFound(err) {
			return r.sourceOf(object), err
		}
	}
	if kind.Namespaced {
		return Source{}, fmt.Errorf("%s %q not found in namespace %q", kind.Kind, name, namespace)
	}
	return Source{}, fmt.Errorf("%s %q not found", kind.Kind, name)
}

// List returns the objects that ask for a credential. A kind that is not served has none.
func (r Reader) List(ctx context.Context, kind kube.Kind, namespace string, selector labels.Selector) ([]Source, error) {
	for _, version := range kind.Versions {
		objects, err := kube.List(ctx, r.API, kind.WithVersion(version), client.InNamespace(namespace), client.MatchingLabelsSelector{Selector: selector})
		if apierrors.IsNotFound(err) {
			continue
		} else if err != nil {
			return nil, err
		}
		var sources []Source
		for i := range objects {
			if source := r.sourceOf(&objects[i]); source.Asks() {
				sources = append(sources, source)
			}
		}
		return sources, nil
	}
	return nil, nil
}

// only is the credential that a source's name gives, for a kind that has just one.
func (r Reader) only(source record.Source) (record.ID, bool) {
	d, known := r.Capabilities.OfKind(source.Kind)
	if !known || d.Secret == nil {
		return record.ID{}, false
	}
	return d.ID(source, d.Secret(source, r.Home)), true
}

// Guess finds a source's credentials for a user who may not read the source. For a kind that lists its
// Secrets, they are the one that is named, or else those in the user's namespace that are marked as its.
func (r Reader) Guess(ctx context.Context, source record.Source, secretName string) (ids []record.ID) {
	if id, found := r.only(source); found {
		return []record.ID{id}
	}
	d, _ := r.Capabilities.OfKind(source.Kind)
	output := func(namespace, name string) record.ID {
		return d.ID(source, record.Place{Namespace: namespace, Name: name})
	}
	if namespace, name := path.Split(secretName); name != "" {
		return []record.ID{output(cmp.Or(strings.TrimSuffix(namespace, "/"), r.Namespace), name)}
	}
	published, err := r.published(ctx, r.Namespace)
	if err != nil {
		return []record.ID{output(r.Namespace, source.Name)}
	}
	for _, candidate := range published {
		if source.Owns(&candidate) {
			ids = append(ids, output(candidate.Namespace, candidate.Name))
		}
	}
	return ids
}
