package remote

import (
	"time"

	"github.com/latchkey-dev/latchkey/internal/capability/access"
	"github.com/latchkey-dev/latchkey/internal/engine/credential"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/kube"
)

// homeTimeout bounds each request to this cluster, since a turn as a whole may take minutes.
const homeTimeout = 5 * time.Second

// Targets divides one run among its sources, so that their turns share nothing.
type Targets struct {
	// All has a target for each source that Of was asked for, or that has a ledger or a record, by name.
	All     map[string]*Target
	run     *credential.Run
	connect kube.Connector
}

// NewTargets takes each source for deleted, until Add is told of it.
func NewTargets(run *credential.Run, connect kube.Connector, ledgers map[string]record.Ledger) Targets {
	targets := Targets{All: map[string]*Target{}, run: run, connect: connect}
	for _, ledger := range ledgers {
		targets.Of(ledger.Source).Ledger = ledger
	}
	for place, rec := range run.Records {
		t := targets.Of(rec.Source)
		t.Records[place] = rec
		targets.sight(t, rec.Secret)
	}
	return targets
}

// Of returns a source's target.
func (all Targets) Of(source record.Source) *Target {
	if all.All[source.Name] == nil {
		own, api := *all.run, kube.WithTimeout(all.run.API, homeTimeout)
		own.API, own.Events.API = api, api
		own.Records, own.Published = map[record.Place]*credential.Anchor{}, map[record.Place]credential.Sighting{}
		t := &Target{Run: &own, Connect: all.connect, Access: access.Access{Source: source}, Object: Object{Deleted: true}}
		all.sight(t, t.renewerID().Secret)
		all.All[source.Name] = t
	}
	return all.All[source.Name]
}

// Add returns the target of a source that exists.
func (all Targets) Add(a access.Access, object Object) *Target {
	t := all.Of(a.Source)
	t.Access, t.Object = a, object
	for _, output := range a.Spec.Outputs {
		all.sight(t, access.Place(output))
	}
	return t
}

func (all Targets) sight(t *Target, secret record.Place) {
	if seen, published := all.run.Published[secret]; published {
		t.Published[secret] = seen
	}
}
