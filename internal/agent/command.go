// Package agent is the gateway's client, for jobs and machines outside the cluster. It stays
// small: of client-go it imports the formats of files, and neither a client nor clientcmd.
package agent

import (
	"github.com/spf13/cobra"
	"k8s.io/utils/clock"

	"github.com/latchkey-dev/latchkey/internal/report/version"
)

// Command is the latchkey-agent program.
func Command() *cobra.Command { return command(clock.RealClock{}) }

func command(clock clock.Clock) *cobra.Command {
	root := &cobra.Command{
		Use:               "latchkey-agent",
		Short:             "Get short-lived Kubernetes credentials from a Latchkey gateway",
		Version:           version.String(),
		SilenceUsage:      true,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
	}
	root.AddCommand(loginCommand(clock))
	return root
}
