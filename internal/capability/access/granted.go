package access

import (
	"cmp"
	"slices"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/report/reason"
)

// MissingRole is the problem of the first grant whose role does not exist, or nil.
func (a Access) MissingRole() *reason.Problem {
	for _, grant := range a.Spec.Grants {
		if slices.Contains(a.MissingRoles, Role(grant)) {
			return reason.RoleNotFound.Because("%s not found: create it, or correct spec.grants", Role(grant))
		}
	}
	return nil
}

// granted are the grants that are in effect. An Access is taken to have its rights in its own namespace.
func (a Access) granted() []v1alpha1.Grant {
	if a.Source.Namespace != "" {
		return []v1alpha1.Grant{{Namespace: v1alpha1.NamespaceName(a.Source.Namespace)}}
	}
	return slices.DeleteFunc(slices.Clone(a.Spec.Grants), func(grant v1alpha1.Grant) bool {
		return !a.Account.Has(Binding(a.Source, a.Account.Account.Place, grant).Ref) || slices.Contains(a.MissingRoles, Role(grant))
	})
}

// advertised leaves out of an output what waits for a grant. To Argo CD no
// namespaces means all of them, so it is a problem if none is left.
func (a Access) advertised(output v1alpha1.Output, granted []v1alpha1.Grant) (v1alpha1.Output, *reason.Problem) {
	if output.Format != v1alpha1.FormatArgoCD {
		return output, nil
	}
	awaited := func(namespace v1alpha1.NamespaceName) bool {
		covers := func(grant v1alpha1.Grant) bool { return grant.Namespace == "" || grant.Namespace == namespace }
		return slices.ContainsFunc(a.Spec.Grants, covers) && !slices.ContainsFunc(granted, covers)
	}
	nothingLeft := len(granted) == 0
	if asked := output.ArgoCD; asked != nil {
		output.ArgoCD = asked.DeepCopy()
		output.ArgoCD.Namespaces = slices.DeleteFunc(output.ArgoCD.Namespaces, awaited)
		output.ArgoCD.ClusterResources = asked.ClusterResources && !awaited("")
		nothingLeft = nothingLeft || (len(asked.Namespaces) > 0 && len(output.ArgoCD.Namespaces) == 0)
	}
	if nothingLeft {
		return output, cmp.Or(a.Account.Problem, a.MissingRole(), reason.Pending.Because("none of the output's namespaces is granted yet"))
	}
	return output, nil
}
