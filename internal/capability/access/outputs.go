package access

import (
	"cmp"
	"encoding/json"
	"maps"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/engine/account"
	"github.com/latchkey-dev/latchkey/internal/engine/credential"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/engine/rotation"
	"github.com/latchkey-dev/latchkey/internal/kube/naming"
)

// Access is one ClusterAccess in one run.
type Access struct {
	Capability v1alpha1.Capability
	Source     record.Source
	Spec       v1alpha1.ClusterAccessSpec
	// Terms is what all of the outputs' requests share.
	Terms rotation.Request
	// Admitted is the digest of the spec if that passed admission.
	Admitted string

	// Account is where the account and its bindings stand, once the run has seen to them.
	Account account.Result
	// MissingRoles are the roles of grants that do not exist.
	MissingRoles []record.Ref
}

// Plan is what should exist for an account at this place.
func (a Access) Plan(run *credential.Run, user record.Place) account.Plan {
	plan := account.Plan{Source: a.Source, Account: user, Revoke: a.Terms.Revoke, Admitted: a.Admitted}
	if a.Terms.Stopped(run.Now) == nil {
		plan.Objects = Objects(a.Source, user, a.Spec.Grants)
	}
	return plan
}

// Requests are the credentials of the outputs, in their order.
func (a Access) Requests(run *credential.Run, issuer credential.Issuer, address Address) []credential.Request {
	requests := make([]credential.Request, len(a.Spec.Outputs))
	granted := a.granted()
	for i, output := range a.Spec.Outputs {
		output, nothingGranted := a.advertised(output, granted)
		endpoint, endpointDigest, noAddress := address(output.Server)
		req := credential.Request{
			ID:          record.ID{Capability: a.Capability, Source: a.Source, Secret: Place(output)},
			Request:     a.Terms,
			Issuer:      issuer,
			Format:      Format{Name: a.Source.Name, Grants: granted, Output: output, Endpoint: endpoint},
			Labels:      map[string]string{},
			Annotations: output.Annotations,
		}
		maps.Copy(req.Labels, output.Labels)
		if output.Format == v1alpha1.FormatArgoCD {
			req.Labels["argocd.argoproj.io/secret-type"] = "cluster"
		}
		shape, _ := json.Marshal([]any{output, granted})
		req.Content = naming.Digest(string(shape), endpointDigest)
		req.Hold = cmp.Or(req.Hold, check(i, output, run.Namespace), noAddress)
		a.Account.Equip(&req, run.Record(req.ID).State, a.MissingRole())
		req.Hold = cmp.Or(req.Hold, nothingGranted)
		requests[i] = req
	}
	return requests
}

// Claims says who may make each Secret that does not exist. Once it exists, its mark decides.
type Claims map[record.Place]record.ID

// Arbitrate gives each Secret to the request that had it last, or else to the first.
func Arbitrate(run *credential.Run, requests []credential.Request) Claims {
	claims := Claims{}
	for _, req := range requests {
		_, claimed := claims[req.Secret]
		_, exists := run.Published[req.Secret]
		if !exists && req.Stopped(run.Now) == nil && req.Hold == nil && (!claimed || run.Record(req.ID).State.Live) {
			claims[req.Secret] = req.ID
		}
	}
	return claims
}

// Hold holds the requests that have lost.
func (c Claims) Hold(requests []credential.Request) {
	for i, req := range requests {
		if winner, claimed := c[req.Secret]; claimed && winner != req.ID {
			requests[i].Hold = cmp.Or(req.Hold, credential.HeldBy(req.Secret, winner.Source.String()))
		}
	}
}
