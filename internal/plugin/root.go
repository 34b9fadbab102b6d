// Package plugin is `kubectl latchkey`. Each command fetches through inventory,
// builds a view and prints it. Only cmd imports it.
package plugin

import (
	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/latchkey-dev/latchkey/internal/capability"
	"github.com/latchkey-dev/latchkey/internal/plugin/inventory"
	"github.com/latchkey-dev/latchkey/internal/report/version"
)

// Command is the plugin.
func Command(capabilities capability.List, streams genericiooptions.IOStreams) *cobra.Command {
	s := &session{IOStreams: streams, Reader: inventory.Reader{Capabilities: capabilities}, flags: genericclioptions.NewConfigFlags(false)}
	root := &cobra.Command{
		Use:          "kubectl-latchkey",
		Annotations:  map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl latchkey"},
		Short:        "See what can get into a cluster, whose a token is, and that it is dead",
		Version:      version.String(),
		SilenceUsage: true,
	}
	root.SetIn(streams.In)
	root.SetOut(streams.Out)
	root.SetErr(streams.ErrOut)
	s.flags.AddFlags(root.PersistentFlags())
	root.PersistentFlags().StringVar(&s.Home, "latchkey-namespace", "", "the module's namespace, if it cannot be found")
	root.AddCommand(s.status(), s.describe(), s.whois(), s.admit(), s.connectTarget(), s.grant(), s.get(), s.join(), s.audit(), s.settings(), s.purge())
	for _, verb := range verbs {
		root.AddCommand(s.control(verb))
	}
	return root
}
