package plugin

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/latchkey-dev/latchkey/internal/capability/node"
	"github.com/latchkey-dev/latchkey/internal/capability/node/join"
)

// joinOptions say what to make of a join Secret.
type joinOptions struct {
	form, file, patches string
	// arguments are for the script.
	arguments []string
}

func (s *session) join() *cobra.Command {
	var o joinOptions
	cmd := &cobra.Command{
		Use:   "join GROUP [-- ARGUMENT...]",
		Short: "Print what a machine needs to join a NodeGroup",
		Long: "Print what a machine needs to join a NodeGroup.\n\n" +
			"Arguments after -- are given to the script whenever it runs: --node-name, --node-ip, --cri-socket, --kubelet-arg and --patches.",
		Args: func(cmd *cobra.Command, args []string) error {
			if dash := cmd.ArgsLenAtDash(); dash >= 0 {
				args, o.arguments = args[:dash], args[dash:]
			}
			return cobra.ExactArgs(1)(cmd, args)
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			return s.run(func(ctx context.Context, args []string) error { return s.printJoin(ctx, args[0], o) })(cmd, args[:1])
		},
	}
	cmd.Flags().StringVar(&o.form, "format", "script", "script, kubeadm or cloud-init")
	cmd.Flags().StringVarP(&o.file, "file", "f", "", "write to this file, with mode 0600")
	cmd.Flags().StringVar(&o.patches, "patches", "", "a `directory` of kubeadm's patches, which the cloud-init form takes to the machine")
	return cmd
}

func (s *session) printJoin(ctx context.Context, group string, o joinOptions) error {
	s.ignoreNamespace("a NodeGroup belongs to no namespace")
	// The group itself is not read, so that the right to its Secret is enough.
	id := node.Credential(path.Base(group), s.Home)
	data, err := s.usable(ctx, id)
	switch {
	case err != nil:
		return err
	case o.form == "kubeadm" && data[join.KeyKubeadm] == nil:
		return errors.New("kubeadm cannot join a node to this cluster: use --format script or cloud-init")
	case data[join.KeyScript] == nil:
		return fmt.Errorf("the group has no join script: %s", seeWhy(id.Source))
	case data[join.KeyKubeadm] == nil && (len(o.arguments) > 0 || o.patches != ""):
		return errors.New("this cluster's join script is the platform's own, and takes no arguments or patches")
	case o.patches != "" && o.form != "cloud-init":
		return errors.New("only --format cloud-init can carry patches: for a directory on the machine, put --patches after --")
	}
	switch o.form {
	case "script":
		return s.deliver(join.WithArguments(data[join.KeyScript], o.arguments), o.file)
	case "kubeadm":
		if len(o.arguments) > 0 {
			return errors.New("--format kubeadm takes no arguments: edit the file, or use --format script")
		}
		if !join.DiscoversByToken(data) {
			s.progress("This needs the Secret's key %s as a file beside it.", join.KeyKubeconfig)
		}
		return s.deliver(data[join.KeyKubeadm], o.file)
	case "cloud-init":
		patches, err := readPatches(o.patches)
		if err != nil {
			return err
		}
		config, err := join.CloudConfig(data[join.KeyScript], o.arguments, patches)
		if err != nil {
			return err
		}
		return s.deliver(config, o.file)
	default:
		return fmt.Errorf("--format %q is not script, kubeadm or cloud-init", o.form)
	}
}

// readPatches takes only the files that can apply to a worker, so that nothing else in the directory ends up in user data.
func readPatches(dir string) (map[string][]byte, error) {
	if dir == "" {
		return nil, nil
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	patches := map[string][]byte{}
	for _, entry := range entries {
		if join.IsPatch(entry.Name()) {
			if patches[entry.Name()], err = os.ReadFile(filepath.Join(dir, entry.Name())); err != nil { //nolint:gosec // The user names this directory.
				return nil, err
			}
		}
	}
	if len(patches) == 0 {
		return nil, fmt.Errorf("%s has no patch for a worker, such as kubeletconfiguration.yaml", dir)
	}
	return patches, nil
}
