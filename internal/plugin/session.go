package plugin

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/plugin/inventory"
)

// session is what all commands share.
type session struct {
	genericiooptions.IOStreams
	inventory.Reader
	flags *genericclioptions.ConfigFlags
	// host is the cluster's address.
	host string
	// explicit is true if a flag gave the user's namespace.
	explicit bool
}

// run connects, and then runs a command.
func (s *session) run(command func(ctx context.Context, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		if err := s.connect(cmd.Context(), args); err != nil {
			return err
		}
		if cmd.Flags().Changed("cache-dir") {
			s.ignoring("--cache-dir", "the plugin keeps no cache")
		}
		return command(cmd.Context(), args)
	}
}

func (s *session) connect(ctx context.Context, args []string) error {
	config, err := s.flags.ToRESTConfig()
	if err != nil {
		return err
	}
	s.host = config.Host
	if s.API, err = kube.Connect(config, s.Capabilities.Kinds()...); err != nil {
		return err
	}
	if s.Namespace, s.explicit, err = s.flags.ToRawKubeConfigLoader().Namespace(); err != nil || s.Home != "" {
		return err
	}
	// Someone who may read only one Secret finds the module by that.
	s.Home, err = s.FindHome(ctx, path.Base(path.Join(append([]string{"any"}, args...)...)))
	return err
}

// ignoring is for a flag that cannot change the result. One that a user may take to limit harm is an error instead.
func (s *session) ignoring(flag, why string) {
	s.progress("Warning: %s is ignored, because %s.", flag, why)
}

func (s *session) ignoreNamespace(why string) {
	if s.explicit {
		s.ignoring("--namespace", why)
	}
}

// name reads KIND/NAME, or KIND NAME.
func (s *session) name(args ...string) (kube.Kind, record.Source, error) {
	kindName, name, _ := strings.Cut(strings.Join(args, "/"), "/")
	kind, err := s.KindNamed(kindName)
	if err != nil || name == "" {
		return kind, record.Source{}, errors.Join(errors.New("name a source as KIND/NAME, such as nodegroup/worker"), err)
	}
	named := record.Source{Kind: kind.Kind, Name: name}
	if kind.Namespaced {
		named.Namespace = s.Namespace
	}
	return kind, named, nil
}

// source reads the source that the arguments name.
func (s *session) source(ctx context.Context, args ...string) (inventory.Source, error) {
	kind, named, err := s.name(args...)
	if err != nil {
		return inventory.Source{}, err
	}
	source, err := s.Get(ctx, kind, named.Namespace, named.Name)
	if err == nil && !source.Asks() {
		err = fmt.Errorf("%s does not ask Latchkey for a credential", inventory.Argument(source.Source))
	}
	return source, err
}

// ignoreNamespaceFor warns once if any of the sources belongs to no namespace.
func (s *session) ignoreNamespaceFor(sources ...inventory.Source) {
	if i := slices.IndexFunc(sources, func(source inventory.Source) bool { return source.Namespace == "" }); i >= 0 {
		s.ignoreNamespace("a " + sources[i].Kind + " belongs to no namespace")
	}
}

func (s *session) inspect(ctx context.Context, args ...string) (inventory.Source, []inventory.Item, error) {
	source, err := s.source(ctx, args...)
	if err != nil {
		return source, nil, err
	}
	s.ignoreNamespaceFor(source)
	items, err := s.Inspect(ctx, source)
	return source, items, err
}

func (s *session) completeSources(cmd *cobra.Command, _ []string, _ string) (names []string, _ cobra.ShellCompDirective) {
	if s.connect(cmd.Context(), nil) != nil {
		return nil, cobra.ShellCompDirectiveError
	}
	for _, kind := range s.Capabilities.SourceKinds() {
		sources, _ := s.List(cmd.Context(), kind, s.Namespace, labels.Everything())
		for _, source := range sources {
			names = append(names, strings.ToLower(source.Kind)+"/"+source.Name)
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

// progress goes to stderr, so that stdout holds only results.
func (s *session) progress(format string, args ...any) { fmt.Fprintf(s.ErrOut, format+"\n", args...) }

func (s *session) confirm(question string) error {
	fmt.Fprintf(s.ErrOut, "%s [y/N] ", question)
	answer, _ := bufio.NewReader(s.In).ReadString('\n')
	if answer = strings.ToLower(strings.TrimSpace(answer)); answer != "y" && answer != "yes" {
		return errors.New("nothing was changed: answer y, or pass --yes")
	}
	return nil
}
