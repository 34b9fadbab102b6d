package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/capability/access"
	"github.com/latchkey-dev/latchkey/internal/engine/account"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/issuer/satoken"
	"github.com/latchkey-dev/latchkey/internal/kube"
)

// inTarget is what one source has in its target, over one connection.
type inTarget struct {
	*account.LiveLedger
	layout
	conn *connection
	// stored is what the stored renewer depends on. It is zero if none is stored.
	stored satoken.Claims
	// anchors are those that records stand for, and inUse is a digest of them and of the renewer.
	anchors sets.Set[string]
	inUse   string
}

// wanted is what a sync goes by.
type wanted struct {
	plan    account.Plan
	grants  []v1alpha1.Grant
	outputs []v1alpha1.Output
	spec    v1alpha1.Target
	connect kube.Connector
}

// sync brings the target in line with the plan. It takes away first, and one step's failure does not stop the next.
func (s inTarget) sync(ctx context.Context, want wanted) error {
	labelErr, err := s.ensureNamespace(ctx, want.spec.NamespaceLabels)
	if err != nil {
		return err
	}
	withdrawErr := errors.Join(s.Withdraw(ctx, s.conn, want.plan, infrastructure), s.sweep(ctx))
	s.conn.learnCA(ctx, want.connect, &s.Remote, want.outputs)

	own := renewer{inTarget: s, spec: want.spec, grants: union(want.grants, want.spec.MayGrant), admitted: want.plan.Admitted != ""}
	mirrored, mirrorErr := s.readMirror(ctx)
	if mirrorErr == nil {
		mirrorErr = s.adoptGrants(ctx, mirrored.Grants)
	}
	// As in the ledger, a grant is listed before it is made. A mirror that was not read in full is not written.
	saveMirror := func() {
		if mirrorErr == nil {
			mirrored, mirrorErr = s.writeMirror(ctx, mirrored)
		}
	}
	s.Remote.Grants = union(s.Remote.Grants, own.grants)
	saveMirror()

	plan, renewerErr := own.prepare(ctx, want.plan)
	applyErr := s.Apply(ctx, s.conn, plan, func(ref record.Ref) bool { return infrastructure(ref) || want.plan.Wants(ref) })
	if applyErr == nil {
		// The renewer's right to a binding goes only after the binding has.
		applyErr = own.narrow(ctx)
	}
	rolesErr := s.noteMissingRoles(ctx, want.grants)

	s.Remote.Grants = slices.DeleteFunc(s.Remote.Grants, func(grant v1alpha1.Grant) bool {
		return !slices.Contains(own.grants, grant) && !slices.ContainsFunc(s.refs(grant), s.lists)
	})
	saveMirror()
	return cmp.Or(withdrawErr, applyErr, renewerErr, labelErr, rolesErr, mirrorErr)
}

func (s inTarget) lists(ref record.Ref) bool { return s.Find(ref).Kind != "" }

// noteMissingRoles notes the roles that do not exist. It reads only metadata, since a role's rules can be long.
func (s inTarget) noteMissingRoles(ctx context.Context, grants []v1alpha1.Grant) error {
	var missing []record.Ref
	for _, grant := range union(grants) {
		if s.conn.byRenewer && !slices.Contains(s.Remote.Grantable, grant) {
			continue
		}
		role, object := access.Role(grant), &metav1.PartialObjectMetadata{}
		object.SetGroupVersionKind(kube.RBAC(role.Kind))
		if err := s.conn.Get(ctx, client.ObjectKey(role.Place), object); apierrors.IsNotFound(err) {
			missing = append(missing, role)
		} else if err != nil {
			return fmt.Errorf("cannot read %s: %w", role, err)
		}
	}
	s.Remote.MissingRoles = missing
	return asError(access.Access{Spec: v1alpha1.ClusterAccessSpec{Grants: grants}, MissingRoles: missing}.MissingRole())
}

// sweep kills the tokens that no record stands for. It spares the stored renewer.
func (s inTarget) sweep(ctx context.Context) error {
	secrets, err := kube.ListMetadata(ctx, s.conn, kube.Secret, client.InNamespace(s.namespace))
	if err != nil {
		return err
	}
	for _, found := range secrets {
		spared := s.anchors.Has(found.Name) || found.Name == s.stored.Kubernetes.Secret.Name
		if strings.HasPrefix(found.Name, anchorPrefix) && s.Source.Owns(&found) && !spared {
			if err := kube.Destroy(ctx, s.conn, &found); err != nil {
				return err
			}
		}
	}
	s.Remote.Swept = s.inUse
	return s.DeleteObjects(ctx, s.conn, func(ref record.Ref) bool {
		return isRenewer(ref) && ref.Name != s.Remote.Renewer && ref.Name != s.stored.Kubernetes.Account.Name
	})
}
