package node

import (
	"cmp"
	"context"
	"fmt"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/latchkey-dev/latchkey/internal/binding"
	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/report/reason"
)

// joinRights is the last of the join RBAC that Helm applies.
var joinRights = binding.Binding[string]{
	Name: "join-rights", Kind: kube.RBAC("RoleBinding"),
	Namespace: metav1.NamespaceSystem, Named: "d8:latchkey:node-join", Filter: binding.Name,
}

// missingRights is a problem until the RBAC that a join needs exists. It does not fail, because revocations must go on.
func missingRights(ctx context.Context, in *binding.Input) *reason.Problem {
	if joinRights.One(in) != "" {
		return nil
	}
	closed, err := kubeSystemClosed(ctx, in)
	if err != nil {
		in.Log.Warn("could not tell whether kube-system is closed, and will try again", "error", err)
	}
	return cmp.Or(closed, reason.Pending.Because("waiting for Helm to create RoleBinding kube-system/%s, which a join needs", joinRights.Named))
}

// kubeSystemClosed is a problem if Helm would be refused that RBAC, which would fail the whole release.
func kubeSystemClosed(ctx context.Context, in *binding.Input) (*reason.Problem, error) {
	if !in.MayCloseKubeSystem || joinRights.One(in) != "" {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	meta := metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: joinRights.Named}
	for _, object := range []client.Object{
		&rbacv1.Role{ObjectMeta: meta},
		&rbacv1.RoleBinding{ObjectMeta: meta, RoleRef: rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: meta.Name}},
	} {
		switch err := client.IgnoreAlreadyExists(in.API.Create(ctx, object, client.DryRunAll)); {
		case apierrors.IsForbidden(err), apierrors.IsInvalid(err), apierrors.IsBadRequest(err):
			return reason.KubeSystemClosed.Because("bootstrap tokens can only be in kube-system, where this cluster refuses Latchkey's writes. "+
				"Exempt Latchkey from that rule, or add nodes in the platform's own way. The answer was: %v", err), nil
		case err != nil:
			return nil, fmt.Errorf("try a write to kube-system: %w", err)
		}
	}
	return nil, nil
}
