package access

import (
	"cmp"
	"encoding/json"
	"time"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/capability/access/login"
	"github.com/latchkey-dev/latchkey/internal/engine/account"
	"github.com/latchkey-dev/latchkey/internal/engine/credential"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/engine/rotation"
	"github.com/latchkey-dev/latchkey/internal/kube/naming"
)

// Access is one ClusterAccess, or one Access, in one run.
type Access struct {
	Capability v1alpha1.Capability
	Source     record.Source
	Spec       v1alpha1.ClusterAccessSpec
	// Desired is what all of the outputs' requests share.
	Desired rotation.Desired
	// Admitted is the digest of the spec if that passed admission.
	Admitted string

	// Account is where the account and its bindings stand, once the run has seen to them.
	Account account.Result
	// MissingRoles are the roles of grants that do not exist.
	MissingRoles []record.Ref
	// Logins is where its logins stand, or nil.
	Logins *login.State

	// generation and shown are the object's, as the snapshot has them.
	generation int64
	shown      v1alpha1.ClusterAccessStatus
}

// ID identifies the credential of an output.
func (a Access) ID(output v1alpha1.Output) record.ID {
	return record.ID{Capability: a.Capability, Source: a.Source, Secret: Place(output)}
}

// Plan is what should exist for an account at this place.
func (a Access) Plan(now time.Time, user record.Place) account.Plan {
	plan := account.Plan{Source: a.Source, Account: user, Revoke: a.Desired.Revoke, Admitted: a.Admitted}
	if a.Desired.Stopped(now) == nil {
		plan.Objects = Objects(a.Source, user, a.Spec.Grants)
	}
	return plan
}

// AsksForLogins is what the access says of its logins, for an account at this place.
func (a Access) AsksForLogins(user record.Place) login.Access {
	return login.Access{
		Source: a.Source, Spec: a.Spec, Desired: a.Desired, Shown: a.shown.Logins,
		Account: user, Namespace: cmp.Or(a.Source.Namespace, onlyNamespace(a.Spec.Grants)), Missing: a.MissingRole(),
	}
}

// Requests are the credentials of the outputs, in their order.
func (a Access) Requests(view *credential.View, issuer credential.Issuer, address Address) []credential.Request {
	requests := make([]credential.Request, len(a.Spec.Outputs))
	granted := a.granted()
	for i, output := range a.Spec.Outputs {
		output, nothingGranted := a.advertised(output, granted)
		endpoint, endpointDigest, noAddress := address(Server(output))
		req := credential.Request{
			ID:          a.ID(output),
			Desired:     a.Desired,
			Issuer:      issuer,
			Format:      Format{Name: a.Source.Name, Grants: granted, Output: output, Endpoint: endpoint},
			Labels:      labelsOf(output),
			Annotations: output.Annotations,
		}
		shape, _ := json.Marshal([]any{output, granted})
		req.Content = naming.Digest(string(shape), endpointDigest)
		req.Holds.Add(rotation.BadOutput, check(i, output, view.Store))
		req.Holds.Add(rotation.NoAddress, noAddress)
		a.Account.Attach(&req, view.Record(req.ID).State, a.MissingRole())
		req.Holds.Add(rotation.NoContent, nothingGranted)
		requests[i] = req
	}
	return requests
}

// Claims says who may make each Secret that does not exist. Once it exists, its mark decides.
type Claims map[record.Place]record.ID

// Arbitrate gives each Secret to the request that had it last, or else to the first.
func Arbitrate(view *credential.View, requests []credential.Request) Claims {
	claims := Claims{}
	for _, req := range requests {
		_, claimed := claims[req.Secret]
		_, exists := view.Published[req.Secret]
		if !exists && req.Stopped(view.Now) == nil && req.Holds.First() == nil && (!claimed || view.Record(req.ID).State.Live) {
			claims[req.Secret] = req.ID
		}
	}
	return claims
}

// Hold holds the requests that have lost.
func (c Claims) Hold(requests []credential.Request) {
	for i, req := range requests {
		if winner, claimed := c[req.Secret]; claimed && winner != req.ID {
			requests[i].Holds.Add(rotation.SecretClaimed, credential.HeldBy(req.Secret, winner.Source.String()))
		}
	}
}
