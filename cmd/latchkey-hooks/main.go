// Command latchkey-hooks offers the module's hooks to Deckhouse.
package main

import (
	"os"

	"github.com/latchkey-dev/latchkey/internal/capability/builtin"
	"github.com/latchkey-dev/latchkey/internal/host/deckhouse"
)

func main() {
	if err := deckhouse.Command(builtin.List).Execute(); err != nil {
		os.Exit(1)
	}
}
