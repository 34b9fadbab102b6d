package plugin

import (
	"context"
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/spf13/cobra"

	"github.com/latchkey-dev/latchkey/internal/capability/node"
	"github.com/latchkey-dev/latchkey/internal/capability/node/join"
)

func (s *session) join() *cobra.Command {
	var form, file string
	cmd := &cobra.Command{
		Use:   "join GROUP",
		Short: "Print what a machine needs to join a NodeGroup",
		Args:  cobra.ExactArgs(1),
		RunE: s.run(func(ctx context.Context, args []string) error {
			s.ignoreNamespace("a NodeGroup belongs to no namespace")
			// The group itself is not read, so that the right to its Secret is enough.
			id := node.Credential(path.Base(args[0]), s.Home)
			data, err := s.usable(ctx, id)
			switch {
			case err != nil:
				return err
			case form == "kubeadm" && data[join.KeyKubeadm] == nil:
				return errors.New("kubeadm cannot join a node to this cluster: use --format script or cloud-init")
			case data[join.KeyScript] == nil:
				return fmt.Errorf("the group has no join script: %s", seeWhy(id.Source))
			}
			switch form {
			case "script":
				return s.deliver(data[join.KeyScript], file)
			case "kubeadm":
				if strings.Contains(string(data[join.KeyKubeadm]), join.KeyKubeconfig) {
					s.progress("This needs the Secret's key %s as a file beside it.", join.KeyKubeconfig)
				}
				return s.deliver(data[join.KeyKubeadm], file)
			case "cloud-init":
				config, err := join.CloudConfig(data[join.KeyScript])
				if err != nil {
					return err
				}
				return s.deliver(config, file)
			default:
				return fmt.Errorf("--format %q is not script, kubeadm or cloud-init", form)
			}
		}),
	}
	cmd.Flags().StringVar(&form, "format", "script", "script, kubeadm or cloud-init")
	cmd.Flags().StringVarP(&file, "file", "f", "", "write to this file, with mode 0600")
	return cmd
}
