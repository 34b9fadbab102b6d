package plugin

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/plugin/audit"
)

// manifest is a ClusterAccess as a user would write it.
type manifest struct {
	APIVersion string                     `json:"apiVersion"`
	Kind       string                     `json:"kind"`
	Metadata   map[string]string          `json:"metadata"`
	Spec       v1alpha1.ClusterAccessSpec `json:"spec"`
}

func (s *session) audit() *cobra.Command {
	var output format
	cmd := &cobra.Command{
		Use:   "audit",
		Short: "List the long-lived credentials that Latchkey does not manage, and what would replace them",
		Long: "List the long-lived credentials that Latchkey does not manage, and what would replace them.\n\n" +
			"It covers the whole cluster, or with -n the Secrets of one namespace.",
		Args: cobra.NoArgs,
		RunE: s.run(func(ctx context.Context, _ []string) error {
			namespace := ""
			if s.explicit {
				namespace = s.Namespace
			}
			findings, err := audit.Find(ctx, s.API, namespace)
			if err != nil {
				return err
			}
			var suggestErr error
			err = show(s.Out, s.ignoreWide(output), append([]audit.Finding{}, findings...), func(t *table) {
				if len(findings) == 0 {
					s.progress("No long-lived credentials found.")
					return
				}
				t.row(plain, "SECRET", "SUBJECT", "EXPIRES", "LAST USED", "BINDINGS")
				for _, f := range findings {
					t.row(plain, f.Secret.String(), f.Subject, cmp.Or(stamp(f.ExpiresAt), "never"), cmp.Or(f.LastUsed, "-"), cmp.Or(strings.Join(f.Bindings, ","), "-"))
				}
				for _, f := range findings {
					suggestErr = cmp.Or(suggestErr, suggest(t, f))
				}
			})
			return cmp.Or(err, suggestErr)
		}),
	}
	output.addTo(cmd)
	return cmd
}

func suggest(t *table, finding audit.Finding) error {
	access := finding.Replacement
	switch {
	case finding.Type == corev1.SecretTypeBootstrapToken:
		fmt.Fprintf(t, "\n# %s: give its machines a NodeGroup, and delete it.\n", finding.Secret)
	case access == nil:
		fmt.Fprintf(t, "\n# %s: no binding names its account, so it may not be needed.\n", finding.Secret)
	default:
		fmt.Fprintf(t, "\n# %s: this replaces it.\n", finding.Secret)
		if len(access.Spec.Grants) > 8 {
			fmt.Fprintln(t, "# Merge some of these roles first: a ClusterAccess takes 8 grants.")
		}
		fmt.Fprintln(t, "---")
		return writeYAML(t, manifest{access.APIVersion, access.Kind, map[string]string{"name": access.Name}, access.Spec})
	}
	return nil
}
