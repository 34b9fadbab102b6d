package plugin

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/plugin/inventory"
)

// selection is the flags that pick sources, and that say how to act on them.
type selection struct {
	selector        string
	all, everywhere bool
	yes, dryRun     bool
	timeout         time.Duration
}

var errNoMatch = errors.New("no source matches")

// picks reports whether the sources are picked by a rule, and not by name.
func (o selection) picks() bool { return o.all || o.selector != "" }

func (o *selection) addPickFlags(cmd *cobra.Command) {
	cmd.Flags().StringVarP(&o.selector, "selector", "l", "", "pick sources by label")
	cmd.Flags().BoolVar(&o.all, "all", false, "pick all sources in the namespace, and without -n the cluster-scoped ones too")
	cmd.Flags().BoolVarP(&o.everywhere, "all-namespaces", "A", false, "with -l or --all, pick from the whole cluster")
}

func (o *selection) addWaitFlags(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&o.dryRun, "dry-run", false, "say what would be done, and change nothing")
	cmd.Flags().BoolVarP(&o.yes, "yes", "y", false, "do not ask first")
	cmd.Flags().DurationVar(&o.timeout, "timeout", 45*time.Second, "how long to wait without any progress")
}

func (s *session) choose(ctx context.Context, o selection, args []string) (sources []inventory.Source, err error) {
	if o.picks() {
		return s.matching(ctx, o, args)
	}
	if o.everywhere {
		return nil, errors.New("--all-namespaces needs -l or --all: to name one source, give its namespace with -n")
	}
	if len(args) < 2 || !strings.Contains(args[0], "/") {
		args = []string{strings.Join(args, "/")}
	}
	for _, arg := range args {
		source, err := s.source(ctx, arg)
		if err != nil {
			return nil, err
		}
		sources = append(sources, source)
	}
	return sources, nil
}

func (s *session) matching(ctx context.Context, o selection, args []string) (sources []inventory.Source, err error) {
	selector, err := labels.Parse(o.selector)
	if err != nil {
		return nil, err
	}
	kinds, namespace := s.Capabilities.SourceKinds(), s.Namespace
	if o.everywhere && s.explicit {
		return nil, errors.New("give either --namespace or --all-namespaces")
	} else if o.everywhere {
		namespace = ""
	}
	if len(args) > 0 {
		kind, err := s.KindNamed(strings.Join(args, " "))
		if err != nil {
			return nil, fmt.Errorf("with -l or --all, give at most a kind: %w", err)
		}
		kinds = []kube.Kind{kind}
	}
	for _, kind := range kinds {
		// -n must not reach what belongs to no namespace.
		if !kind.Namespaced && s.explicit && len(args) == 0 {
			continue
		}
		listed, err := s.List(ctx, kind, namespace, selector)
		if apierrors.IsForbidden(err) && len(args) == 0 {
			return nil, fmt.Errorf("%w: name a kind that you may list", err)
		} else if err != nil {
			return nil, err
		}
		sources = append(sources, listed...)
	}
	if len(sources) == 0 {
		return nil, errNoMatch
	}
	return sources, nil
}
