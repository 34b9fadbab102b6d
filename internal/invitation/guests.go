package invitation

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/naming"
	"github.com/latchkey-dev/latchkey/internal/record"
)

// LabelTokenName is how Fleet's agent says on a registration which invitation it holds.
const LabelTokenName = "fleet.cattle.io/registration-token"

// maxGuests bounds what the holder of one invitation can make Latchkey write.
const maxGuests = 500

// tokenName is an invitation's name, as a label can hold it.
func tokenName(source record.Source) string { return naming.Label(source.Name) }

// Guest is one of Fleet's ClusterRegistrations, without its secret.
type Guest struct {
	// Invitation is the namespace and the token name that the registration carries.
	Invitation record.Place
	Name       string
	UID        types.UID
	Generation int64
	CreatedAt  time.Time
}

// GuestOf is the filter for ClusterRegistrations.
func GuestOf(object *unstructured.Unstructured) (Guest, bool) {
	return Guest{
		Invitation: record.Place{Namespace: object.GetNamespace(), Name: object.GetLabels()[LabelTokenName]},
		Name:       object.GetName(), UID: object.GetUID(), Generation: object.GetGeneration(), CreatedAt: object.GetCreationTimestamp().UTC(),
	}, true
}

// GuestList has each invitation's guests, newest first.
type GuestList map[record.Place][]Guest

// ListGuests sorts guests by the invitation that they name.
func ListGuests(guests []Guest) GuestList {
	slices.SortFunc(guests, func(a, b Guest) int { return cmp.Or(b.CreatedAt.Compare(a.CreatedAt), cmp.Compare(a.Name, b.Name)) })
	list := GuestList{}
	for _, guest := range guests {
		list[guest.Invitation] = append(list[guest.Invitation], guest)
	}
	return list
}

// of leaves out the guests of an earlier invitation of this name, whose answers stay theirs.
func (l GuestList) of(source record.Source, start time.Time) (guests []Guest) {
	for _, guest := range l[record.Place{Namespace: source.Namespace, Name: tokenName(source)}] {
		if !guest.CreatedAt.Before(start) && len(guests) < maxGuests {
			guests = append(guests, guest)
		}
	}
	return guests
}

// answers names the Secrets in which Fleet answers the guests. It reads them
// live, because those names take a secret that no snapshot may hold.
func (i Invitation) answers(ctx context.Context, api client.Reader) ([]string, error) {
	registrations, err := kube.List(ctx, api, i.fleet.Kind, client.InNamespace(i.Source.Namespace), client.MatchingLabels{LabelTokenName: tokenName(i.Source)})
	var names []string
	for _, registration := range registrations {
		if slices.ContainsFunc(i.guests, func(guest Guest) bool { return guest.Name == registration.GetName() }) {
			id, _, _ := unstructured.NestedString(registration.Object, "spec", "clientID")
			random, _, _ := unstructured.NestedString(registration.Object, "spec", "clientRandom")
			names = append(names, fmt.Sprintf("c-%x", sha256.Sum256([]byte(id+random)))[:63])
		}
	}
	slices.Sort(names)
	return slices.Compact(names), err
}
