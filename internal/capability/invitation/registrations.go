package invitation

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/kube/naming"
	"github.com/latchkey-dev/latchkey/internal/report/reason"
)

// LabelTokenName is how Fleet's agent says on a registration which invitation it holds, from Fleet 0.16 on.
const LabelTokenName = "fleet.cattle.io/registration-token"

// maxRegistrations bounds what the holder of one invitation can make Latchkey write.
const maxRegistrations = 500

// tokenName is an invitation's name, as a label can hold it.
func tokenName(source record.Source) string { return naming.Label(source.Name) }

// tokenNames has the invitation that holds each token name.
type tokenNames map[record.Place]string

// take refuses the later of two invitations with one token name, which would read the other's
// answers. That happens where one is named just as the other's long name is shortened.
func (t tokenNames) take(source record.Source) *reason.Problem {
	name := record.Place{Namespace: source.Namespace, Name: tokenName(source)}
	if holder, taken := t[name]; taken {
		return reason.InvalidSpec.Because("Fleet would know it as %s, as it does the invitation %s: give it another name", name.Name, holder)
	}
	t[name] = source.Name
	return nil
}

// carriedName is the token name on a registration, or empty. The label comes first, because Fleet copies
// clusterLabels to the Cluster, from where they can return in a registration that another token has made.
func carriedName(registration *unstructured.Unstructured) string {
	inSpec, _, _ := unstructured.NestedString(registration.Object, "spec", "clusterLabels", v1alpha1.LabelInvitation)
	return cmp.Or(registration.GetLabels()[LabelTokenName], inSpec)
}

// ClusterRegistration is one of Fleet's ClusterRegistrations, without its secret.
type ClusterRegistration struct {
	// Invitation is the namespace and the token name that the registration carries.
	Invitation record.Place
	Name       string
	UID        types.UID
	Generation int64
	CreatedAt  time.Time
}

// clusterRegistrationOf is the filter for ClusterRegistrations. It keeps those
// that name no invitation too, because an empty snapshot has each run list them all.
func clusterRegistrationOf(object *unstructured.Unstructured) (ClusterRegistration, bool) {
	return ClusterRegistration{
		Invitation: record.Place{Namespace: object.GetNamespace(), Name: carriedName(object)},
		Name:       object.GetName(), UID: object.GetUID(), Generation: object.GetGeneration(), CreatedAt: object.GetCreationTimestamp().UTC(),
	}, true
}

// ClusterRegistrations has each invitation's registrations, newest first.
type ClusterRegistrations map[record.Place][]ClusterRegistration

// byInvitation sorts registrations by the invitation that they name.
func byInvitation(registrations []ClusterRegistration) ClusterRegistrations {
	registrations = slices.Clone(registrations)
	slices.SortFunc(registrations, func(a, b ClusterRegistration) int {
		return cmp.Or(b.CreatedAt.Compare(a.CreatedAt), cmp.Compare(a.Name, b.Name))
	})
	list := ClusterRegistrations{}
	for _, registration := range registrations {
		list[registration.Invitation] = append(list[registration.Invitation], registration)
	}
	return list
}

// of leaves out the registrations of an earlier invitation of this name, whose answers stay theirs.
// It goes by the creation time, because the invitation's author can write any start.
func (l ClusterRegistrations) of(source record.Source, createdAt time.Time) (registrations []ClusterRegistration) {
	for _, registration := range l[record.Place{Namespace: source.Namespace, Name: tokenName(source)}] {
		if !registration.CreatedAt.Before(createdAt) && len(registrations) < maxRegistrations {
			registrations = append(registrations, registration)
		}
	}
	return registrations
}
