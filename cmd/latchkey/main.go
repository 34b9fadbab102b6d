// Command latchkey runs the module on any cluster.
package main

import (
	"os"
	// The image has no CA certificates of its own.
	_ "golang.org/x/crypto/x509roots/fallback"

	"github.com/latchkey-dev/latchkey/internal/capability/builtin"
	"github.com/latchkey-dev/latchkey/internal/host/standalone"
)

func main() {
	if err := standalone.Command(builtin.List).Execute(); err != nil {
		os.Exit(1)
	}
}
