package plugin

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/plugin/inventory"
	"github.com/latchkey-dev/latchkey/internal/settings"
	"github.com/latchkey-dev/latchkey/internal/settings/schema"
)

func (s *session) setSettings() *cobra.Command {
	var file string
	var yes, dryRun, force bool
	cmd := &cobra.Command{
		Use:   "set (KEY=VALUE ... | -f FILE)",
		Short: "Change some settings and keep the rest, after saying what that would revoke",
		Long: "Change some settings and keep the rest, after saying what that would revoke.\n\n" +
			"KEY is a path such as nodeTokens.ttl, and VALUE is YAML. A list replaces the one that is there, and KEY=null goes back to the default.",
		RunE: s.run(func(ctx context.Context, args []string) error {
			s.ignoreNamespace("the settings are the whole cluster's")
			changes, err := s.readChanges(file, args)
			if err != nil {
				return err
			}
			given, err := s.Settings(ctx)
			if err != nil {
				return err
			}
			if tool := given.Deployer(); tool != "" && !force {
				return fmt.Errorf("nothing was changed: the settings are written by %s, which would undo this. "+
					"Change them in the chart's values or in Git, or pass --force to change them until then", tool)
			}
			section, next, err := s.applyChanges(given, changes)
			if err != nil {
				return fmt.Errorf("nothing was changed: %w", err)
			}
			if err := s.warnOfRevocations(ctx, given.InForce, next, !yes && !dryRun); err != nil {
				return err
			}
			options, result := []client.PatchOption{client.FieldOwner(v1alpha1.ManagedBy)}, "The settings are stored."
			if dryRun {
				options, result = append(options, client.DryRunAll), "The settings would be stored (dry run)."
			}
			if err := s.storeSettings(ctx, given, section, options...); err != nil {
				return err
			}
			fmt.Fprintln(s.Out, result)
			// The settings are now valid, and the object that holds them may still not be.
			if mistake, err := s.Mistake(ctx); !dryRun && (mistake != "" || err != nil) {
				return cmp.Or(err, errors.New(mistake))
			}
			return nil
		}),
	}
	cmd.Flags().StringVarP(&file, "filename", "f", "", "a YAML file of settings to merge in, or - for stdin")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "say what would be revoked, and change nothing")
	cmd.Flags().BoolVar(&force, "force", false, "change settings that Helm, Flux or Argo CD has written, and will write again")
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask first")
	return cmd
}

func (s *session) readChanges(file string, assignments []string) (changes []schema.Mapping, err error) {
	if file != "" {
		text, err := s.readFile(file)
		if err != nil {
			return nil, err
		}
		change, err := schema.Read(text)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", file, err)
		}
		// A section with all under it commented out must not erase the one that is stored.
		schema.DropEmpty(change)
		changes = append(changes, change)
	}
	for _, assignment := range assignments {
		change, err := schema.Assignment(assignment)
		if err != nil {
			return nil, err
		}
		changes = append(changes, change)
	}
	if len(changes) == 0 {
		return nil, errors.New("give KEY=VALUE, such as nodeTokens.ttl=8h, or a file with -f")
	}
	return changes, nil
}

// applyChanges starts from the last good settings if the stored ones are not even YAML.
func (s *session) applyChanges(given inventory.Given, changes []schema.Mapping) (schema.Mapping, settings.Settings, error) {
	section, err := schema.Read(given.Text)
	if err != nil && !errors.Is(err, schema.ErrEmpty) {
		if given.Kept.Good == "" {
			return nil, settings.Settings{}, fmt.Errorf("the stored settings are %w: correct them with kubectl edit --field-manager=latchkey", err)
		}
		s.progress("The stored settings cannot be read, so this changes the last good ones.")
		text, writeErr := schema.Written(given.Kept)
		if section, err = schema.Read(text); cmp.Or(writeErr, err) != nil {
			return nil, settings.Settings{}, cmp.Or(writeErr, err)
		}
	}
	for _, change := range changes {
		schema.Merge(section, change)
	}
	schema.DropEmpty(section)
	text, err := yaml.Marshal(section)
	next := schema.Check(text, s.Rules())
	if next.Mistake != nil {
		return nil, next, next.Mistake
	}
	return section, next, err
}

func (s *session) warnOfRevocations(ctx context.Context, inForce, next settings.Settings, ask bool) error {
	revocations, err := s.Forecast(ctx, inForce, next)
	switch {
	case apierrors.IsForbidden(err):
		s.progress("What this would revoke is not known: %v", err)
	case err != nil:
		return err
	case len(revocations) == 0:
		s.progress("This revokes nothing.")
		return nil
	default:
		s.progress("This revokes every token of:")
		for _, r := range revocations {
			where := "in Secret " + r.Secret.String()
			if r.Logins() {
				where = "from its logins"
			}
			s.progress("  %s, %s (%s)", inventory.Argument(r.Source), where, r.Reason)
		}
	}
	if !ask {
		return nil
	}
	return s.confirm("All that holds a revoked token will be locked out. Go on?")
}

// storeSettings replaces the settings, unless they have changed since they were read.
func (s *session) storeSettings(ctx context.Context, given inventory.Given, section schema.Mapping, options ...client.PatchOption) error {
	changed := given.Object.DeepCopy()
	text, err := yaml.Marshal(section)
	if changed.GetKind() == kube.ConfigMap.Kind {
		err = cmp.Or(err, unstructured.SetNestedField(changed.Object, string(text), "data", settings.Module))
	} else {
		// Deckhouse refuses settings without a version.
		err = cmp.Or(err, unstructured.SetNestedMap(changed.Object, section, "spec", "settings"),
			unstructured.SetNestedField(changed.Object, int64(1), "spec", "version"))
	}
	if err != nil {
		return err
	}
	return s.API.Patch(ctx, changed, client.MergeFromWithOptions(given.Object, client.MergeFromWithOptimisticLock{}), options...)
}
