// Command latchkey-gateway trades OIDC tokens for short-lived ServiceAccount tokens.
package main

import (
	"os"
	// The image has no CA certificates of its own.
	_ "golang.org/x/crypto/x509roots/fallback"

	"github.com/latchkey-dev/latchkey/internal/gateway"
)

func main() {
	if err := gateway.Command().Execute(); err != nil {
		os.Exit(1)
	}
}
