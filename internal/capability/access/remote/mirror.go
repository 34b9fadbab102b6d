package remote

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/engine/account"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/kube"
)

// mirrorName is the Secret in the source's namespace that has the mirror.
const mirrorName = "ledger"

// mirror is the part of a ledger that is also kept in the target, where the renewer may list no bindings.
// Whoever holds the renewer can write it, so it has grants, from which names follow, and no names or UIDs of objects.
type mirror struct {
	Cluster types.UID `json:"cluster,omitempty"`
	Owner   types.UID `json:"owner,omitempty"`
	// AccountFor and Revoke say for which source, and after which revocation, the account was made.
	AccountFor types.UID         `json:"accountFor,omitempty"`
	Revoke     string            `json:"revoke,omitempty"`
	Admitted   string            `json:"admitted,omitempty"`
	RenewerFor string            `json:"renewerFor,omitempty"`
	Renewer    string            `json:"renewer,omitempty"`
	Grants     []v1alpha1.Grant  `json:"grants,omitempty"`
	Labels     map[string]string `json:"labels,omitempty"`

	// stored is nil if the target has none.
	stored *corev1.Secret
}

// readMirror takes one that is damaged for an empty one.
func (s inTarget) readMirror(ctx context.Context) (found mirror, err error) {
	stored, err := kube.Find[corev1.Secret](ctx, s.conn, s.namespace, mirrorName)
	if stored != nil && json.Unmarshal([]byte(stored.Annotations[record.AnnotationState]), &found) != nil {
		found = mirror{}
	}
	found.stored = stored
	return found, err
}

// writeMirror stores the ledger's part if that has changed.
func (s inTarget) writeMirror(ctx context.Context, last mirror) (mirror, error) {
	known := s.Remote
	next := mirror{
		Cluster: known.Cluster, Owner: known.Owner, AccountFor: s.Source.UID, Revoke: s.Revoke, Admitted: s.Admitted,
		RenewerFor: known.RenewerFor, Renewer: known.Renewer, Grants: known.Grants, Labels: known.Labels,
		stored: &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: s.namespace, Name: mirrorName}},
	}
	state, err := json.Marshal(next)
	if last.stored != nil {
		next.stored = last.stored.DeepCopy()
	}
	s.Source.Mark(&next.stored.ObjectMeta)
	next.stored.Annotations[record.AnnotationState] = string(state)
	switch {
	case err != nil:
	case last.stored == nil:
		err = s.conn.Create(ctx, next.stored)
	case !equality.Semantic.DeepEqual(last.stored, next.stored):
		err = s.conn.Patch(ctx, next.stored, client.MergeFrom(last.stored))
	}
	if err != nil {
		return last, fmt.Errorf("cannot write Secret %s in the target: %w", s.place(mirrorName), err)
	}
	return next, nil
}

// rebuild lists again what a lost ledger did. Without a mirror it goes by the spec, and the accounts are then replaced.
func (s inTarget) rebuild(ctx context.Context, spec v1alpha1.ClusterAccessSpec, records map[record.Place]*record.Stored) error {
	namespace, err := kube.Find[corev1.Namespace](ctx, s.conn, "", s.namespace)
	if err != nil {
		return err
	}
	var found mirror
	var refs []record.Ref
	if namespace != nil && (record.Ownership{UID: s.Remote.NamespaceUID}).Covers(namespace) {
		if found, err = s.readMirror(ctx); err != nil {
			return err
		}
		s.Track(record.Made{Ref: s.own(), UID: namespace.UID})
		refs = append(refs, s.accountNamed(renewerA), s.accountNamed(renewerB))
	}
	if found.Renewer != renewerA && found.Renewer != renewerB {
		found.Renewer, found.RenewerFor = s.stored.Kubernetes.Account.Name, ""
	}
	for _, right := range s.rights(nil) {
		refs = append(refs, right.Ref)
	}
	grants := union(found.Grants, spec.Grants, ptr.Deref(spec.Target, v1alpha1.Target{}).MayGrant)
	if err := errors.Join(s.adopt(ctx, refs...), s.adoptGrants(ctx, grants)); err != nil {
		return err
	}
	for _, rec := range records {
		found.Owner = cmp.Or(found.Owner, types.UID(rec.State.SourceUID))
	}
	if found.Renewer != "" {
		// Not knowing whose the renewer is must not hand it to whoever has the name now.
		found.Owner = cmp.Or(found.Owner, "unknown")
	}
	s.Source.UID, s.Revoke, s.Admitted = found.AccountFor, found.Revoke, found.Admitted
	known := &s.Remote
	known.Cluster, known.Owner, known.Labels = cmp.Or(known.Cluster, found.Cluster), found.Owner, found.Labels
	known.Renewer, known.RenewerFor, known.Lost = found.Renewer, found.RenewerFor, false
	return nil
}

// adoptGrants lists what exists for these grants and is not in the ledger, as after that has gone back in time.
func (s inTarget) adoptGrants(ctx context.Context, grants []v1alpha1.Grant) error {
	refs := []record.Ref{s.account()}
	for _, grant := range grants {
		if slices.Contains(s.Remote.Grants, grant) {
			refs = append(refs, s.binding(grant))
		} else {
			refs = append(refs, s.refs(grant)...)
		}
	}
	err := s.adopt(ctx, refs...)
	if err == nil {
		s.Remote.Grants = union(s.Remote.Grants, grants)
	}
	return err
}

// adopt lists those of the objects that exist and are marked as the source's.
func (s inTarget) adopt(ctx context.Context, refs ...record.Ref) error {
	for _, ref := range slices.DeleteFunc(refs, s.lists) {
		object, _ := account.Blank(ref)
		switch err := s.conn.Get(ctx, client.ObjectKeyFromObject(object), object); {
		case err == nil && s.Source.Owns(object):
			s.Track(record.Made{Ref: ref, UID: object.GetUID()})
		case s.conn.byRenewer && apierrors.IsForbidden(err) && isRight(ref):
			// The renewer cannot see most of its own rights, which a kubeconfig may later have to remove.
			s.Track(record.Made{Ref: ref})
		case s.conn.byRenewer && apierrors.IsForbidden(err):
		case client.IgnoreNotFound(err) != nil:
			return fmt.Errorf("cannot read %s: %w", ref, err)
		}
	}
	return nil
}
