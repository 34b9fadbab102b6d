package remote

import (
	"context"
	"time"

	"github.com/latchkey-dev/latchkey/internal/capability/access"
	"github.com/latchkey-dev/latchkey/internal/engine/credential"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/engine/rotation"
	"github.com/latchkey-dev/latchkey/internal/kube"
)

// homeTimeout bounds each request to this cluster, since a turn as a whole may take minutes.
const homeTimeout = 5 * time.Second

// reconcilers divides one run among its sources, so that their turns share nothing.
type reconcilers struct {
	byName  map[string]*reconciler
	view    *credential.View
	connect kube.Connector
	reread  rereader
}

// rereader reads a reconciler's object live.
type rereader func(context.Context, *reconciler) (Object, error)

// newReconcilers has one for each source with a ledger or a record. It takes each for deleted, until add is told of it.
func newReconcilers(view *credential.View, connect kube.Connector, ledgers map[string]record.Ledger, reread rereader) reconcilers {
	all := reconcilers{byName: map[string]*reconciler{}, view: view, connect: connect, reread: reread}
	for _, ledger := range ledgers {
		all.ensure(ledger.Source).Ledger = ledger
	}
	for place, rec := range view.Records {
		t := all.ensure(rec.Source)
		t.Records[place] = rec
		all.share(t, rec.Secret)
	}
	return all
}

// ensure returns a source's reconciler, which it makes if there is none.
func (all reconcilers) ensure(source record.Source) *reconciler {
	if all.byName[source.Name] == nil {
		own, api := *all.view, kube.WithTimeout(all.view.API, homeTimeout)
		own.API, own.Events.API = api, api
		own.Records, own.Published = map[record.Place]*record.Stored{}, map[record.Place]credential.SecretMeta{}
		t := &reconciler{View: &own, Connect: all.connect, Access: access.Access{Source: source}, Object: Object{Deleted: true}, reread: all.reread}
		all.share(t, t.renewerID().Secret)
		all.byName[source.Name] = t
	}
	return all.byName[source.Name]
}

// add returns the reconciler of a source that exists.
func (all reconcilers) add(a access.Access, object Object, renewer rotation.Desired) *reconciler {
	t := all.ensure(a.Source)
	t.Access, t.Object, t.Renewer = a, object, renewer
	for _, output := range a.Spec.Outputs {
		all.share(t, access.Place(output))
	}
	return t
}

// share gives a reconciler what the run's snapshot has of a Secret.
func (all reconcilers) share(t *reconciler, secret record.Place) {
	if seen, published := all.view.Published[secret]; published {
		t.Published[secret] = seen
	}
}
