// Command kubectl-latchkey is the kubectl plugin.
package main

import (
	"os"

	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/latchkey-dev/latchkey/internal/capability/builtin"
	"github.com/latchkey-dev/latchkey/internal/plugin"
)

func main() {
	if err := plugin.Command(builtin.List, genericiooptions.IOStreams{In: os.Stdin, Out: os.Stdout, ErrOut: os.Stderr}).Execute(); err != nil {
		os.Exit(1)
	}
}
