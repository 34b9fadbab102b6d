package access

import (
	"cmp"
	"encoding/json"
	"maps"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/account"
	"github.com/latchkey-dev/latchkey/internal/credential"
	"github.com/latchkey-dev/latchkey/internal/naming"
	"github.com/latchkey-dev/latchkey/internal/reason"
	"github.com/latchkey-dev/latchkey/internal/record"
	"github.com/latchkey-dev/latchkey/internal/rotation"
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
	// MissingRole is set if a grant's role does not exist.
	MissingRole *reason.Problem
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
	for i, output := range a.Spec.Outputs {
		endpoint, endpointDigest, noAddress := address(output.Server)
		req := credential.Request{
			ID:          record.ID{Capability: a.Capability, Source: a.Source, Secret: Place(output)},
			Request:     a.Terms,
			Issuer:      issuer,
			Format:      Format{Name: a.Source.Name, Grants: a.Spec.Grants, Output: output, Endpoint: endpoint},
			Labels:      map[string]string{},
			Annotations: output.Annotations,
		}
		maps.Copy(req.Labels, output.Labels)
		if output.Format == v1alpha1.FormatArgoCD {
			req.Labels["argocd.argoproj.io/secret-type"] = "cluster"
		}
		shape, _ := json.Marshal([]any{output, a.Spec.Grants})
		req.Content = naming.Digest(string(shape), endpointDigest)
		req.Hold = cmp.Or(req.Hold, check(i, output, run.Namespace), noAddress)
		a.Account.Equip(&req, run.Record(req.ID).State, a.MissingRole)
		requests[i] = req
	}
	return requests
}

// Arbitrate lets only one of the requests for a Secret that does not exist make
// it: the one that had it last, or else the first. Once it exists, its mark decides.
func Arbitrate(run *credential.Run, requests []credential.Request) {
	winners := map[record.Place]record.ID{}
	for _, req := range requests {
		_, claimed := winners[req.Secret]
		if req.Stopped(run.Now) == nil && req.Hold == nil && (!claimed || run.Record(req.ID).State.Live) {
			winners[req.Secret] = req.ID
		}
	}
	for i, req := range requests {
		_, exists := run.Published[req.Secret]
		if winner, claimed := winners[req.Secret]; claimed && !exists && winner != req.ID {
			requests[i].Hold = cmp.Or(req.Hold, credential.HeldBy(req.Secret, winner.Source.String()))
		}
	}
}
