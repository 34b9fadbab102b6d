package plugin

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/capability/access"
	"github.com/latchkey-dev/latchkey/internal/engine/account"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
)

// additions are what connect's flags add to an access.
type additions struct {
	grants, mayGrant, secrets []string
	namespaceLabels           map[string]string
}

func (a *additions) addTo(flags *pflag.FlagSet) {
	flags.StringSliceVar(&a.grants, "grant", nil, "add a grant: CLUSTERROLE, NAMESPACE/CLUSTERROLE or NAMESPACE/role/ROLE")
	flags.StringSliceVar(&a.mayGrant, "may-grant", nil, "add a grant, in the same form, that can be made later with no login")
	flags.StringSliceVar(&a.secrets, "secret", nil, "add a Secret to publish a kubeconfig in: NAMESPACE/NAME")
	flags.StringToStringVar(&a.namespaceLabels, "namespace-label", nil, "add a label for the namespaces that are made in the target: KEY=VALUE")
}

// apply adds what the spec does not have yet, and takes nothing away.
func (a additions) apply(spec *v1alpha1.ClusterAccessSpec) (err error) {
	spec.Target.SelfRenew = true
	if spec.Grants, err = withGrants(spec.Grants, a.grants); err != nil {
		return err
	}
	if spec.Target.MayGrant, err = withGrants(spec.Target.MayGrant, a.mayGrant); err != nil {
		return err
	}
	for _, text := range a.secrets {
		parts := pathOf(text)
		if len(parts) != 2 {
			return fmt.Errorf("--secret %q is not NAMESPACE/NAME", text)
		}
		if !access.Publishes(*spec, record.Place{Namespace: parts[0], Name: parts[1]}) {
			named := v1alpha1.LocalOutput{Name: v1alpha1.SecretName(parts[1])}
			spec.Outputs = append(spec.Outputs, v1alpha1.Output{Namespace: v1alpha1.NamespaceName(parts[0]), LocalOutput: named})
		}
	}
	if len(a.namespaceLabels) > 0 {
		spec.Target.NamespaceLabels = labels.Merge(spec.Target.NamespaceLabels, a.namespaceLabels)
	}
	if len(spec.Grants) == 0 || len(spec.Outputs) == 0 {
		return errors.New("there is no such ClusterAccess yet: give --grant and --secret, or apply one first")
	}
	if invalid := access.CheckTarget(*spec.Target); invalid != nil {
		return invalid
	}
	return nil
}

func withGrants(grants []v1alpha1.Grant, texts []string) ([]v1alpha1.Grant, error) {
	for _, text := range texts {
		var grant v1alpha1.Grant
		switch parts := pathOf(text); {
		case len(parts) == 1:
			grant = access.Grant("", account.ClusterRole, parts[0])
		case len(parts) == 2:
			grant = access.Grant(parts[0], account.ClusterRole, parts[1])
		case len(parts) == 3 && strings.EqualFold(parts[1], account.Role):
			grant = access.Grant(parts[0], account.Role, parts[2])
		default:
			return nil, fmt.Errorf("the grant %q is not CLUSTERROLE, NAMESPACE/CLUSTERROLE or NAMESPACE/role/ROLE", text)
		}
		if !slices.Contains(grants, grant) {
			grants = append(grants, grant)
		}
	}
	return grants, nil
}

// pathOf splits at slashes. It returns nothing if a part is empty, since "/admin" must not mean the whole cluster.
func pathOf(text string) []string {
	parts := strings.Split(text, "/")
	for i := range parts {
		if parts[i] = strings.TrimSpace(parts[i]); parts[i] == "" {
			return nil
		}
	}
	return parts
}
