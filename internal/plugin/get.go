package plugin

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/plugin/inventory"
	"github.com/latchkey-dev/latchkey/internal/privatefile"
)

func (s *session) get() *cobra.Command {
	var name, key, file string
	cmd := &cobra.Command{
		Use:               "get KIND/NAME",
		Short:             "Print a credential, or write it to a private file",
		Args:              cobra.RangeArgs(1, 2),
		ValidArgsFunction: s.completeSources,
		RunE: s.run(func(ctx context.Context, args []string) error {
			ids, err := s.credentials(ctx, args, name)
			if err != nil {
				return err
			}
			var names []string
			ids = slices.DeleteFunc(ids, func(id record.ID) bool {
				names = append(names, id.Secret.String())
				return name != "" && name != id.Secret.Name && name != id.Secret.String()
			})
			if len(ids) != 1 {
				return fmt.Errorf("choose with --secret from %s", strings.Join(names, ", "))
			}
			data, err := s.usable(ctx, ids[0])
			if err != nil {
				return err
			}
			keys := slices.Sorted(maps.Keys(data))
			for _, usual := range []string{"token", "config", keys[0]} {
				if data[usual] != nil {
					key = cmp.Or(key, usual)
				}
			}
			if data[key] == nil {
				return fmt.Errorf("choose with --key from %s", strings.Join(keys, ", "))
			}
			return s.deliver(data[key], file)
		}),
	}
	cmd.Flags().StringVar(&name, "secret", "", "which output, as NAME or NAMESPACE/NAME, if there are several")
	cmd.Flags().StringVar(&key, "key", "", "which key of the Secret; by default the token, or the only one")
	cmd.Flags().StringVarP(&file, "file", "f", "", "write to this file, with mode 0600")
	return cmd
}

// credentials needs no right to the source, so that the right to its Secret is enough.
func (s *session) credentials(ctx context.Context, args []string, secretName string) ([]record.ID, error) {
	source, err := s.source(ctx, args...)
	if apierrors.IsForbidden(err) {
		_, named, _ := s.name(args...)
		if ids := s.Guess(ctx, named, secretName); len(ids) > 0 {
			return ids, nil
		}
		return nil, fmt.Errorf("%w: name its Secret with --secret NAMESPACE/NAME", err)
	}
	if err != nil {
		return nil, err
	}
	ids := source.Credentials
	if len(ids) == 0 {
		return nil, fmt.Errorf("%s has only logins: get a token with `latchkey-agent login`, or add an output", inventory.Argument(source.Source))
	}
	if end := source.EndsAt(); !end.IsZero() {
		s.progress("Access ends at %s.", stamp(end))
	}
	if s.explicit && source.Namespace == "" {
		if here := slices.DeleteFunc(slices.Clone(ids), func(id record.ID) bool { return id.Secret.Namespace != s.Namespace }); len(here) > 0 {
			return here, nil
		}
		s.ignoreNamespace("it has no Secret there")
	}
	return ids, nil
}

// usable returns a published Secret's data, unless its token is known to be dead.
func (s *session) usable(ctx context.Context, id record.ID) (map[string][]byte, error) {
	item := inventory.Item{ID: id, Published: &corev1.Secret{}}
	d, _ := s.Capabilities.Named(id.Capability)
	if err := s.API.Get(ctx, client.ObjectKey(id.Secret), item.Published); apierrors.IsForbidden(err) && d.Outputs != nil {
		return nil, fmt.Errorf("%w: name a Secret that you may read with --secret NAMESPACE/NAME", err)
	} else if client.IgnoreNotFound(err) != nil {
		return nil, err
	}
	if !id.Source.Owns(item.Published) || item.Token().Reveal() == "" {
		return nil, fmt.Errorf("no token is published in Secret %s: %s", id.Secret, seeWhy(id.Source))
	}
	if traced, found := s.Traced(item.Token()); found {
		id.Capability = traced.Name
	}
	if works, untried := s.Works(ctx, id.Capability, item.Token()); !works && untried == nil {
		return nil, fmt.Errorf("the token in Secret %s is dead: %s", id.Secret, seeWhy(id.Source))
	}
	return item.Published.Data, nil
}

func seeWhy(source record.Source) string {
	return "see why with `kubectl latchkey describe " + inventory.Argument(source) + "`"
}

// deliver writes to a file, or prints if none is named.
func (s *session) deliver(content []byte, file string) error {
	if file == "" {
		_, err := s.Out.Write(content)
		return err
	}
	return privatefile.Write(file, content)
}
