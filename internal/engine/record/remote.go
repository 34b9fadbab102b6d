package record

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/report/reason"
)

// Pin says which cluster a target is, and how to reach it. None of it is secret.
// The source's records each have a copy, from which a lost ledger is begun again.
type Pin struct {
	// Cluster is the UID of its kube-system.
	Cluster types.UID `json:"cluster,omitempty"`
	// Namespace is this source's own, there, and NamespaceUID that of the last one that Latchkey made.
	Namespace    string    `json:"namespace,omitempty"`
	NamespaceUID types.UID `json:"namespaceUID,omitempty"`
	// Server, TLSServerName and CA are what the outputs carry. Endpoint is a
	// digest of those with the proxy's URL, which may hold a password.
	Server        string `json:"server,omitempty"`
	TLSServerName string `json:"tlsServerName,omitempty"`
	CA            string `json:"ca,omitempty"`
	Endpoint      string `json:"endpoint,omitempty"`
	// Vouched is the spec's fingerprint, once that has been used.
	Vouched string `json:"vouched,omitempty"`
}

// Remote is what a ledger knows of a remote cluster.
type Remote struct {
	Pin
	// Spec outlives a source whose finalizer was removed, so that the target is still cleaned.
	Spec *v1alpha1.Target `json:"spec,omitempty"`
	// Owner is the UID of the source that was last served.
	Owner types.UID `json:"owner,omitempty"`
	// Lost is true from when the ledger is begun again until it has been rebuilt from the target.
	Lost bool `json:"lost,omitempty"`
	// LiveUntil is when the last token expires, as of the last outage or teardown. A teardown may wait until then.
	LiveUntil time.Time `json:"liveUntil,omitzero"`
	// Closed is true once nothing more will be done there.
	Closed bool `json:"closed,omitempty"`

	// OwnCA is the API server's, if what answers at Server has another. Direct are the outputs' servers that take it.
	OwnCA  string   `json:"ownCA,omitempty"`
	Direct []string `json:"direct,omitempty"`
	// Kubeconfig is the resourceVersion of the user's Secret when it was last looked at.
	Kubeconfig string `json:"kubeconfig,omitempty"`
	// Ignored says why that Secret is not used, while the renewer is.
	Ignored *reason.Problem `json:"ignored,omitempty"`
	// Down is true if the last failure was one to connect.
	Down bool `json:"down,omitempty"`

	// Nonce is on the namespace that is being made, and tells it from one that another made first.
	Nonce string `json:"nonce,omitempty"`
	// Labels are the spec's that the namespace was given.
	Labels map[string]string `json:"labels,omitempty"`
	// Grants are all for which a binding or a right of the renewer's may exist.
	Grants []v1alpha1.Grant `json:"grants,omitempty"`
	// MissingRoles are the roles of grants that were not found.
	MissingRoles []Ref `json:"missingRoles,omitempty"`
	// Swept is a digest of the credentials in use when all others were last revoked.
	Swept string `json:"swept,omitempty"`

	// Renewer is the name of the account with which Latchkey renews, if it has one.
	Renewer string `json:"renewer,omitempty"`
	// RenewerFor is a digest of the source and the revocation for which that account was made.
	RenewerFor string `json:"renewerFor,omitempty"`
	// Grantable is what that account can grant.
	Grantable []v1alpha1.Grant `json:"grantable,omitempty"`
}
