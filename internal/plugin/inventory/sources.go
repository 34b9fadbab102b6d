// Package inventory finds out what Latchkey has issued, from outside and with
// a user's own rights. It imports the client, and no SDK and no host.
package inventory

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/capability/access"
	"github.com/latchkey-dev/latchkey/internal/capability/invitation"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/issuer/bootstrap"
	"github.com/latchkey-dev/latchkey/internal/kube"
)

// Kind is a kind of source.
type Kind struct {
	kube.Foreign
	Namespaced bool
	short      string
}

// Kinds are all the kinds of source.
var Kinds = []Kind{
	{Foreign: kube.NodeGroup, short: "ng"},
	{Foreign: kube.WorkloadGroup, Namespaced: true, short: "wg"},
	{Foreign: own(access.Guarded.Kind, "clusteraccesses"), short: "access"},
	{Foreign: own(invitation.Guarded.Kind, "clusterinvitations"), Namespaced: true, short: "invitation"},
}

func own(kind, plural string) kube.Foreign {
	return kube.Foreign{
		GroupKind: v1alpha1.GroupVersion.WithKind(kind).GroupKind(),
		CRD:       plural + "." + v1alpha1.GroupVersion.Group, Versions: []string{v1alpha1.GroupVersion.Version},
	}
}

// KindNamed takes a kind as kubectl does: singular, plural or short, with or without its group.
func KindNamed(name string) (Kind, error) {
	bare, _, _ := strings.Cut(strings.ToLower(name), ".")
	for _, kind := range Kinds {
		plural, _, _ := strings.Cut(kind.CRD, ".")
		if slices.Contains([]string{strings.ToLower(kind.Kind), plural, kind.short}, bare) {
			return kind, nil
		}
	}
	return Kind{}, fmt.Errorf("%.40q is not nodegroup, workloadgroup, clusteraccess or clusterinvitation", name)
}

// Source is an object of one of the Kinds.
type Source struct {
	record.Source
	Object *unstructured.Unstructured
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
func (k Kind) Get(ctx context.Context, api client.Reader, namespace, name string) (source Source, err error) {
	for _, version := range k.Versions {
		object := &unstructured.Unstructured{}
		object.SetGroupVersionKind(k.WithVersion(version))
		if err = api.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, object); !apierrors.IsNotFound(err) {
			return Source{record.SourceOf(object), object}, err
		}
	}
	if k.Namespaced {
		return Source{}, fmt.Errorf("%s %q not found in namespace %q", k.Kind, name, namespace)
	}
	return Source{}, fmt.Errorf("%s %q not found", k.Kind, name)
}

// List returns the objects that ask for a credential. A kind that is not served has none.
func (k Kind) List(ctx context.Context, api client.Reader, namespace string, selector labels.Selector) ([]Source, error) {
	for _, version := range k.Versions {
		objects, err := kube.List(ctx, api, k.WithVersion(version), client.InNamespace(namespace), client.MatchingLabelsSelector{Selector: selector})
		if apierrors.IsNotFound(err) {
			continue
		} else if err != nil {
			return nil, err
		}
		var sources []Source
		for i := range objects {
			if source := (Source{record.SourceOf(&objects[i]), &objects[i]}); len(source.Credentials("")) > 0 {
				sources = append(sources, source)
			}
		}
		return sources, nil
	}
	return nil, nil
}

// Access is the source as a ClusterAccess. It is empty for any other kind.
func (s Source) Access() (typed v1alpha1.ClusterAccess) {
	if s.Kind == access.Guarded.Kind {
		_ = runtime.DefaultUnstructuredConverter.FromUnstructured(s.Object.Object, &typed)
	}
	return typed
}

// only is the credential of a kind that has just one, which the source's name gives. It is zero for a ClusterAccess.
func (s Source) only(moduleNamespace string) record.ID {
	switch s.Kind {
	case kube.NodeGroup.Kind:
		return bootstrap.Credential(s.Source, moduleNamespace)
	case kube.WorkloadGroup.Kind:
		return record.Workload(s.Source)
	case invitation.Guarded.Kind:
		return invitation.Credential(s.Source)
	default:
		return record.ID{}
	}
}

// Credentials are those that the source asks for.
func (s Source) Credentials(moduleNamespace string) (ids []record.ID) {
	switch s.Kind {
	case kube.NodeGroup.Kind:
		if wanted, _ := bootstrap.Wanted(s.Object); wanted {
			ids = append(ids, s.only(moduleNamespace))
		}
	case kube.WorkloadGroup.Kind:
		if s.Object.GetLabels()[v1alpha1.LabelToken] == "true" {
			ids = append(ids, s.only(moduleNamespace))
		}
	case invitation.Guarded.Kind:
		ids = append(ids, s.only(moduleNamespace))
	default:
		spec, capability := s.Access().Spec, v1alpha1.CapabilityAccess
		if spec.Target != nil {
			capability = v1alpha1.CapabilityRemote
		}
		for _, output := range spec.Outputs {
			ids = append(ids, record.ID{Capability: capability, Source: s.Source, Secret: access.Place(output)})
		}
	}
	return ids
}

// Guess finds a source's credentials for a user who may not read the source. For a ClusterAccess
// they are the Secret that is named, or else those in the user's namespace that are marked as its.
func (r Reader) Guess(ctx context.Context, source record.Source, secretName string) (ids []record.ID) {
	if only := (Source{Source: source}).only(r.Home); only != (record.ID{}) {
		return []record.ID{only}
	}
	output := func(namespace, name string) record.ID {
		return record.ID{Capability: v1alpha1.CapabilityAccess, Source: source, Secret: record.Place{Namespace: namespace, Name: name}}
	}
	if namespace, name := path.Split(secretName); name != "" {
		return []record.ID{output(cmp.Or(strings.TrimSuffix(namespace, "/"), r.Namespace), name)}
	}
	published, err := r.published(ctx, r.Namespace)
	if err != nil {
		return []record.ID{output(r.Namespace, source.Name)}
	}
	for _, candidate := range published {
		if source.Marked(&candidate) {
			ids = append(ids, output(candidate.Namespace, candidate.Name))
		}
	}
	return ids
}
