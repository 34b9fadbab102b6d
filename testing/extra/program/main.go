// Command program is Latchkey with the extra capability. It is whichever of the three programs it is named after.
package main

import (
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/latchkey-dev/latchkey/internal/capability/builtin"
	"github.com/latchkey-dev/latchkey/internal/host/deckhouse"
	"github.com/latchkey-dev/latchkey/internal/host/standalone"
	"github.com/latchkey-dev/latchkey/internal/plugin"
	"github.com/latchkey-dev/latchkey/testing/extra"
)

func main() {
	list := builtin.List.With(extra.Capability)
	programs := map[string]*cobra.Command{
		"latchkey":         standalone.Command(list),
		"latchkey-hooks":   deckhouse.Command(list),
		"kubectl-latchkey": plugin.Command(list, genericiooptions.IOStreams{In: os.Stdin, Out: os.Stdout, ErrOut: os.Stderr}),
	}
	if programs[filepath.Base(os.Args[0])].Execute() != nil {
		os.Exit(1)
	}
}
