package invitation

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/kube/naming"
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
// It goes by the creation time, because the invitation's author can write any start.
func (l GuestList) of(source record.Source, createdAt time.Time) (guests []Guest) {
	for _, guest := range l[record.Place{Namespace: source.Namespace, Name: tokenName(source)}] {
		if !guest.CreatedAt.Before(createdAt) && len(guests) < maxGuests {
			guests = append(guests, guest)
		}
	}
	return guests
}
