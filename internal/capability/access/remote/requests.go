package remote

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/capability/access"
	"github.com/latchkey-dev/latchkey/internal/engine/account"
	"github.com/latchkey-dev/latchkey/internal/engine/batch"
	"github.com/latchkey-dev/latchkey/internal/engine/credential"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/engine/rotation"
	"github.com/latchkey-dev/latchkey/internal/kube/cluster"
	"github.com/latchkey-dev/latchkey/internal/kube/naming"
	"github.com/latchkey-dev/latchkey/internal/report/reason"
)

// credentials are all that the source can have: those of its outputs, and the renewer.
func (t *reconciler) credentials() []record.ID {
	ids := []record.ID{t.renewerID()}
	for _, output := range t.Access.Spec.Outputs {
		ids = append(ids, record.ID{Capability: Name, Source: t.Access.Source, Secret: access.Place(output)})
	}
	return ids
}

// served is the access with its account as the ledger has it.
func (t *reconciler) served() access.Access {
	a, plan := t.Access, t.plan()
	a.MissingRoles = t.Ledger.Remote.MissingRoles
	if t.lifecycle() == Wanted {
		a.Account = plan.Result(t.Ledger, plan.Digest())
		a.Account.Outdated = a.Account.Outdated && (a.Admitted != "" || t.ledgerState() == Open)
	}
	return a
}

// Requests are the credentials of the outputs, and then of the renewer if there is one.
func (t *reconciler) Requests() []credential.Request {
	lifecycle, known := t.lifecycle(), t.Ledger.Remote
	if lifecycle == Gone {
		return nil
	}
	a := t.served()
	requests := a.Requests(t.View, nil, t.address)
	for i, output := range a.Spec.Outputs {
		req := &requests[i]
		req.Issuer = issuer{t, a.Account.Account, access.Server(output), req.Content}
		// A record that has no token must not say so while the account may.
		if unfinished := t.unfinished(); unfinished != nil && req.Stopped(t.Now) != nil && (known.Closed || !t.Record(req.ID).State.Live) {
			req.Stops.Add(rotation.RevocationUnfinished, unfinished)
			req.Deadline = time.Time{}
		}
	}
	if known.Renewer != "" && lifecycle == Wanted {
		requests = append(requests, t.renewerRequest())
	}
	for i := range requests {
		if known.Down {
			requests[i].Holds.Add(rotation.TargetDown, t.Ledger.Failure.Problem)
		}
		if known.NamespaceUID != "" && !known.Lost {
			requests[i].Pin = known.Pin
		}
	}
	return requests
}

// unfinished is why the account of a source that is stopped may still exist, or nil.
func (t *reconciler) unfinished() *reason.Problem {
	state := t.ledgerState()
	if state == Lost || (state == Open && t.Ledger.Find(t.layout().account()).Kind != "") {
		return reason.RevokeFailed.Because("earlier tokens may still work, and revoking them will be tried again: %s", t.unconnected().Message)
	}
	return abandoned(t.Ledger)
}

func (t *reconciler) renewerRequest() credential.Request {
	endpoint, digest, _ := t.address(v1alpha1.ServerExternal)
	own := t.Ledger.Find(t.layout().accountNamed(t.Ledger.Remote.Renewer))
	req := credential.Request{
		ID:      t.renewerID(),
		Desired: t.Renewer,
		Issuer:  issuer{t, account.ID{Place: own.Place, UID: own.UID}, v1alpha1.ServerExternal, digest},
		Format:  access.Format{Name: "renewer", Output: v1alpha1.Output{LocalOutput: v1alpha1.LocalOutput{Key: renewerKey}}, Endpoint: endpoint},
	}
	req.Identity, req.Content = string(own.UID), digest
	if own.UID == "" {
		req.Holds.Add(rotation.NoRights, cmp.Or(t.Ledger.Failure.Problem, reason.Pending.Because("the renewer's account is being made")))
	}
	return req
}

// address knows the whole endpoint only during an attempt, which is when tokens are issued.
func (t *reconciler) address(server string) (cluster.Endpoint, string, *reason.Problem) {
	known := t.Ledger.Remote
	if endpoint, isDirect := directEndpoint(known, server); isDirect {
		return endpoint, naming.Digest(endpoint.Digest(), known.Endpoint), nil
	}
	var endpoint cluster.Endpoint
	if t.conn != nil {
		endpoint = t.conn.endpoint
	}
	if server != v1alpha1.ServerExternal {
		endpoint = cluster.Endpoint{Server: urlOf(server), CA: endpoint.CA}
	}
	return endpoint, known.Endpoint, nil
}

// directEndpoint is that of an output's server which goes around the proxy at the pinned address.
func directEndpoint(known record.Remote, server string) (endpoint cluster.Endpoint, isDirect bool) {
	if !slices.Contains(known.Direct, server) {
		return endpoint, false
	}
	own, _ := cluster.ParseBundle(known.OwnCA)
	return cluster.Endpoint{Server: urlOf(server), CA: own}, true
}

func urlOf(server string) string {
	if server == v1alpha1.ServerInCluster {
		return cluster.InClusterURL
	}
	url, _ := cluster.ParseURL(server)
	return url
}

// reconcile serves the credentials as any capability's are. The turn began at the given time.
func (t *reconciler) reconcile(ctx context.Context, claims access.Claims, began time.Time) credential.Statuses {
	requests := t.Requests()
	claims.Hold(requests)
	suspect := func(rec record.Record) bool {
		missedSlot := began.Sub(rec.State.Current.IssuedAt) >= rotation.Tick && rotation.VerifyDue(rec.RecordName(), t.VerifyInterval, began)
		return t.refused || missedSlot
	}
	view := *t.View
	if t.lifecycle() != Wanted {
		// Nothing owns these Secrets, so without their records they would stay for good.
		view.Records = maps.Clone(view.Records)
		for _, id := range t.credentials() {
			if _, published := t.Published[id.Secret]; published && view.Records[t.RecordPlace(id)] == nil {
				view.Records[t.RecordPlace(id)] = &record.Stored{Record: record.Record{ID: id}}
			}
		}
	}
	run := credential.NewRun(&view, t.wanted, credential.WithRevoke(t.revoke), credential.WithSuspect(suspect), credential.WithBudget(batch.WithinTurn))
	return run.Reconcile(ctx, requests)
}

// wanted keeps the renewer until a ledger says that it is not needed. It is the only way in.
func (t *reconciler) wanted(ctx context.Context, id record.ID) (bool, error) {
	if id.Secret == t.renewerID().Secret {
		live, err := t.openLedger(ctx)
		if err != nil {
			return true, err
		}
		known := live.Remote
		return !known.Closed && (known.Renewer != "" || known.Lost || (!pinned(live.Ledger) && t.wasServed())), nil
	}
	object, err := t.reread(ctx, t)
	return !object.Deleted && !t.replaced() && access.Publishes(object.Spec, id.Secret), err
}
