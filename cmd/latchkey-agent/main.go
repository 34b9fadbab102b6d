// Command latchkey-agent gets Kubernetes credentials from a gateway, for a job or a machine outside the cluster.
package main

import (
	"os"
	// A job's image may have no CA certificates of its own.
	_ "golang.org/x/crypto/x509roots/fallback"

	"github.com/latchkey-dev/latchkey/internal/agent"
)

func main() {
	if err := agent.Command().Execute(); err != nil {
		os.Exit(1)
	}
}
