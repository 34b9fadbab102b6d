// Package hooks has Latchkey's hooks, one in each file: bindings, filters, handler.
// They keep no state, and import no host.
package hooks

import hook "github.com/latchkey-dev/latchkey/internal/binding"

// All is every hook of the module.
var All = []hook.Hook{
	Discovery, Installation, NodeTokens, NodeApproval, WorkloadTokens, Admission,
	ClusterAccess, RemoteAccess, Invitations, Registrations, Disable,
}
