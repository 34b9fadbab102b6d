package plugin

import (
	"context"
	"crypto/rand"
	"maps"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/plugin/inventory"
)

// verb is one of the things that a user can ask of a source by annotation.
type verb struct {
	name, done, short string
	annotation        string
	// value is the annotation's new value. Empty removes it.
	value func() string
	// kills is true if earlier tokens must fail, and issues if a new one must work.
	kills, issues bool
}

func fresh() string { return stamp(time.Now()) + "-" + strings.ToLower(rand.Text()[:6]) }

var (
	rotate = verb{
		name: "rotate", done: "rotated", short: "Issue a new token, and leave the earlier ones working",
		annotation: v1alpha1.AnnotationRotate, value: fresh, issues: true,
	}
	revoke = verb{
		name: "revoke", done: "revoked", short: "Kill every token and issue a new one, and return once the old is rejected",
		annotation: v1alpha1.AnnotationRevoke, value: fresh, kills: true, issues: true,
	}
	suspend = verb{
		name: "suspend", done: "suspended", short: "Kill every token and issue none, and return once the old is rejected",
		annotation: v1alpha1.AnnotationSuspend, value: func() string { return "true" }, kills: true,
	}
	resume = verb{
		name: "resume", done: "resumed", short: "End a suspension",
		annotation: v1alpha1.AnnotationSuspend, value: func() string { return "" }, issues: true,
	}
	verbs = []verb{rotate, revoke, suspend, resume}
)

func (s *session) control(v verb) *cobra.Command {
	var o selection
	cmd := &cobra.Command{
		Use:               v.name + " (KIND/NAME ... | [KIND] -l SELECTOR | [KIND] --all)",
		Short:             v.short,
		ValidArgsFunction: s.completeSources,
		RunE: s.run(func(ctx context.Context, args []string) error {
			sources, err := s.choose(ctx, o, args)
			if err != nil {
				return err
			}
			s.ignoreNamespaceFor(sources...)
			if v.kills && !o.yes && !o.dryRun {
				for _, source := range sources {
					s.progress("  %s", inventory.Argument(source.Source))
				}
				if err := s.confirm("All that holds a token of these will be locked out. Go on?"); err != nil {
					return err
				}
			}
			return s.carryOut(ctx, v, sources, o)
		}),
	}
	o.addWaitFlags(cmd)
	o.addPickFlags(cmd)
	return cmd
}

// annotate patches one annotation. An empty value removes it.
func (s *session) annotate(ctx context.Context, source inventory.Source, key, value string, dryRun bool, options ...client.MergeFromOption) error {
	changed := source.Object.DeepCopy()
	annotations := map[string]string{}
	maps.Copy(annotations, changed.GetAnnotations())
	if annotations[key] = value; value == "" {
		delete(annotations, key)
	}
	changed.SetAnnotations(annotations)
	patch := client.MergeFromWithOptions(source.Object, options...)
	if dryRun {
		return s.API.Patch(ctx, changed, patch, client.DryRunAll)
	}
	// Flux undoes the edits of managers whose names start with kubectl.
	return s.API.Patch(ctx, changed, patch, client.FieldOwner(v1alpha1.ManagedBy))
}
