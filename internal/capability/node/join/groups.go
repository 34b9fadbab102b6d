package join

import (
	"slices"
	"strings"

	"github.com/latchkey-dev/latchkey/internal/kube/naming"
)

const (
	// Group is on every join token, and has the rights that a join needs.
	Group = "system:bootstrappers:latchkey"

	maxGroup = len("system:bootstrappers:") + 256
)

// Groups lists the groups of a NodeGroup's tokens.
func Groups(nodeGroup string, extra []string) []string {
	// A group may not have a dot, and a name may not have a colon, so no two collide.
	own := naming.Fit(Group+":"+strings.ReplaceAll(nodeGroup, ".", ":"), maxGroup)
	return slices.Compact(slices.Sorted(slices.Values(append([]string{Group, own}, extra...))))
}

// NodeGroupIn is the NodeGroup that a token's groups name, unless its name had to be cut.
func NodeGroupIn(groups []string) string {
	for _, group := range groups {
		if own, found := strings.CutPrefix(group, Group+":"); found {
			return strings.ReplaceAll(own, ":", ".")
		}
	}
	return ""
}
