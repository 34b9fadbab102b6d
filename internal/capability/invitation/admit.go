package invitation

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/engine/credential"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/kube/naming"
	"github.com/latchkey-dev/latchkey/internal/report/reason"
)

// claim is a ClusterRegistration: some agent's word that it is the cluster with a client ID.
type claim struct {
	name string
	// own is true if it carries this invitation's token name.
	own bool
	// cluster is a digest of the ID, and shown is as much of it as a message has room for.
	cluster, shown string
	answer         string
	createdAt      time.Time
}

func clientID(object *unstructured.Unstructured) string {
	id, _, _ := unstructured.NestedString(object.Object, "spec", "clientID")
	return id
}

// claims reads registrations in the namespace, oldest first. It reads them live,
// because the name of an answer takes a secret that no snapshot may hold.
func (i Invitation) claims(ctx context.Context, api kube.API) (claims []claim, err error) {
	err = api.Each(ctx, i.fleet.Kind, func(object *unstructured.Unstructured) error {
		id := clientID(object)
		random, _, _ := unstructured.NestedString(object.Object, "spec", "clientRandom")
		claims = append(claims, claim{
			name: object.GetName(), own: carriedName(object) == tokenName(i.Source), createdAt: object.GetCreationTimestamp().UTC(),
			cluster: naming.Digest(id), shown: fmt.Sprintf("%.253q", id), answer: fmt.Sprintf("c-%x", sha256.Sum256([]byte(id+random)))[:63],
		})
		return nil
	}, client.InNamespace(i.Source.Namespace))
	slices.SortFunc(claims, func(a, b claim) int { return cmp.Or(a.createdAt.Compare(b.createdAt), cmp.Compare(a.name, b.name)) })
	return claims, err
}

// registered returns a test of whether Fleet knew a claim's cluster before that claim was made. Fleet makes
// a Cluster for each new ID at once, and deletes an ID's earlier registrations, so it takes both to tell.
func (i Invitation) registered(ctx context.Context, api kube.API) (func(claim) bool, error) {
	claims, err := i.claims(ctx, api)
	if err != nil {
		return nil, err
	}
	since := map[string]time.Time{}
	note := func(cluster string, moment time.Time) {
		if known, found := since[cluster]; !found || moment.Before(known) {
			since[cluster] = moment
		}
	}
	for _, other := range claims {
		if !other.own || other.createdAt.Before(i.Desired.CreatedAt) {
			// Times have only seconds, and a tie goes against the invitation.
			note(other.cluster, other.createdAt.Add(-time.Second))
		}
	}
	err = api.Each(ctx, ClusterKind.Best(), func(object *unstructured.Unstructured) error {
		note(naming.Digest(clientID(object)), object.GetCreationTimestamp().UTC())
		return nil
	}, client.InNamespace(i.Source.Namespace))
	return func(c claim) bool {
		known, found := since[c.cluster]
		return found && known.Before(c.createdAt)
	}, client.IgnoreNotFound(err)
}

// admitClusters admits what clusters it may, notes them in the ledger, and names the Secrets in which Fleet answers them.
func (i Invitation) admitClusters(ctx context.Context, view *credential.View, ledger *record.Ledger) (names []string, err error) {
	// A ledger of format 1 may have no list, and its invitation then keeps all the clusters that came.
	unlisted := ledger.Invited.Invitation == "" && ledger.Source.UID == i.Source.UID
	if !unlisted && ledger.Invited.Invitation != i.Source.UID {
		ledger.Invited = record.Invited{Invitation: i.Source.UID}
	}
	own, err := i.ownClaims(ctx, view.API)
	if err != nil {
		return nil, err
	}
	admitted := sets.New(ledger.Invited.Clusters...)
	for _, c := range own {
		if unlisted {
			admitted.Insert(c.cluster)
		}
	}
	newcomers := slices.DeleteFunc(slices.Clone(own), func(c claim) bool { return admitted.Has(c.cluster) })
	if i.Admitted != "" && len(newcomers) > 0 {
		registered, err := i.registered(ctx, view.API)
		if err != nil {
			return nil, err
		}
		for _, refusal := range admit(i.Spec, admitted, newcomers, registered) {
			view.Events.EmitOnce(ctx, i.Source.Reference(), refusal)
		}
	}
	ledger.Invited = record.Invited{Invitation: i.Source.UID, Clusters: sets.List(admitted)}
	for _, c := range own {
		if admitted.Has(c.cluster) {
			names = append(names, c.answer)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(names))), nil
}

func (i Invitation) ownClaims(ctx context.Context, api kube.API) ([]claim, error) {
	if len(i.registrations) == 0 {
		return nil, nil
	}
	claims, err := i.claims(ctx, api)
	return slices.DeleteFunc(claims, func(c claim) bool {
		named := func(registration ClusterRegistration) bool { return registration.Name == c.name }
		return !c.own || !slices.ContainsFunc(i.registrations, named)
	}), err
}

// admit adds to the admitted clusters, first come first served, and returns the first refusal of each kind.
func admit(spec v1alpha1.ClusterInvitationSpec, admitted sets.Set[string], newcomers []claim, registered func(claim) bool) (refusals []*reason.Problem) {
	named := sets.New[string]()
	for _, id := range spec.ClientIDs {
		named.Insert(naming.Digest(strings.TrimSpace(string(id))))
	}
	refuse := func(refusal *reason.Problem) {
		if !slices.ContainsFunc(refusals, func(earlier *reason.Problem) bool { return earlier.Reason == refusal.Reason }) {
			refusals = append(refusals, refusal)
		}
	}
	limit := cmp.Or(spec.MaxClusters, max(named.Len(), 1))
	for _, c := range newcomers {
		switch {
		case admitted.Has(c.cluster), named.Has(c.cluster):
			admitted.Insert(c.cluster)
		case registered(c):
			refuse(reason.AlreadyRegistered.Because("registration %s gets no answer, because Fleet already knows a cluster with the client ID %s: "+
				"if that cluster is to register again, add the ID to spec.clientIDs", c.name, c.shown))
		case admitted.Union(named).Len() >= limit:
			refuse(reason.InvitationUsed.Because("registration %s gets no answer, because the invitation has all of its %d clusters: "+
				"make another invitation, or raise spec.maxClusters", c.name, limit))
		default:
			admitted.Insert(c.cluster)
		}
	}
	return refusals
}
