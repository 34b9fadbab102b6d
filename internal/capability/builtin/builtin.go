// Package builtin is the list of Latchkey's capabilities. Only the programs import it, and hand it to all else.
package builtin

import (
	"github.com/latchkey-dev/latchkey/internal/capability"
	"github.com/latchkey-dev/latchkey/internal/capability/access"
	"github.com/latchkey-dev/latchkey/internal/capability/access/namespaced"
	"github.com/latchkey-dev/latchkey/internal/capability/access/remote"
	"github.com/latchkey-dev/latchkey/internal/capability/gateway"
	"github.com/latchkey-dev/latchkey/internal/capability/invitation"
	"github.com/latchkey-dev/latchkey/internal/capability/node"
	"github.com/latchkey-dev/latchkey/internal/capability/registration"
	"github.com/latchkey-dev/latchkey/internal/capability/workload"
)

// List is every capability.
var List = capability.List{}.With(
	node.Capability,
	workload.Capability,
	access.Capability,
	remote.Capability,
	namespaced.Capability,
	invitation.Capability,
	registration.Capability,
	gateway.Capability,
)
