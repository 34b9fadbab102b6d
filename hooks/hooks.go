// Package hooks gathers the module's hooks: those of each capability, and the five in this
// folder, which serve all of them. Hooks keep no state, and import no host.
package hooks

import (
	"github.com/latchkey-dev/latchkey/internal/binding"
	"github.com/latchkey-dev/latchkey/internal/capability"
)

// All is every hook of a module with these capabilities.
func All(capabilities capability.List) []binding.Hook {
	all := []binding.Hook{discovery(capabilities), installation(), admissionHook(capabilities)}
	for _, d := range capabilities {
		for _, hosted := range d.Hooks() {
			all = append(all, hosted.Hook)
		}
	}
	return append(all, startup(capabilities), disable(capabilities))
}
