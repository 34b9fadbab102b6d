package remote

import (
	"cmp"
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/capability/access"
	"github.com/latchkey-dev/latchkey/internal/engine/account"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/kube/kubeconfig"
	"github.com/latchkey-dev/latchkey/internal/kube/naming"
	"github.com/latchkey-dev/latchkey/internal/report/reason"
)

const renewerKey = "value"

// RenewerID identifies Latchkey's own credential in a source's target.
func RenewerID(source record.Source, moduleNamespace string) record.ID {
	name := naming.Unique("latchkey-renewer-"+source.Name, source.String())
	return record.ID{Capability: Name, Source: source, Secret: record.Place{Namespace: moduleNamespace, Name: name}}
}

// readRenewer returns nil unless the Secret is there and holds a login.
func readRenewer(stored *corev1.Secret) *kubeconfig.Login {
	if stored == nil {
		return nil
	}
	login, err := kubeconfig.Read(stored.Data[renewerKey], "")
	if err != nil {
		return nil
	}
	return &login
}

// epoch changes whenever the renewer's account has to be replaced.
func epoch(source record.Source, ledger record.Ledger) string {
	return naming.Digest(string(source.UID), ledger.Revoke)
}

// replacedRenewer matches the account that the renewer had before.
func replacedRenewer(ledger *record.Ledger) func(record.Made) bool {
	return func(made record.Made) bool { return isRenewer(made.Ref) && made.Name != ledger.Remote.Renewer }
}

func kubeconfigNeeded(what string, secret record.Place) *reason.Problem {
	return reason.KubeconfigNeeded.Because("%s is more than Latchkey's own credential in the target may do: "+
		"run kubectl latchkey connect, or put a kubeconfig in Secret %s again, until Ready", what, secret)
}

// renewer keeps Latchkey's own account in a target, and its rights.
type renewer struct {
	inTarget
	spec v1alpha1.Target
	// grants are all that it should be able to make.
	grants   []v1alpha1.Grant
	admitted bool
}

// needed stays true without selfRenew until the user's kubeconfig is in use, or Latchkey would lock itself out.
func (r renewer) needed() bool { return r.spec.SelfRenew || r.conn.byRenewer }

// prepare makes the account, and with the user's kubeconfig its rights. It returns as much of the plan as the connection can carry out.
func (r renewer) prepare(ctx context.Context, plan account.Plan) (account.Plan, error) {
	if !r.needed() {
		return plan, nil
	}
	accountErr := r.ensureAccount(ctx)
	if !r.conn.byRenewer {
		return plan, errors.Join(accountErr, r.giveRights(ctx))
	}
	err := r.noteRights(ctx)
	for _, grant := range r.grants {
		if !slices.Contains(r.Remote.Grantable, grant) {
			plan.Objects = slices.DeleteFunc(slices.Clone(plan.Objects), func(o account.Object) bool { return o.Ref == r.binding(grant) })
			if exists, unseen := account.Exists(ctx, r.conn, r.binding(grant)); unseen == nil && !exists {
				r.Untrack(r.binding(grant))
			}
			if r.admitted && err == nil {
				err = kubeconfigNeeded("granting "+access.Role(grant).String(), r.conn.kubeconfig)
			}
		}
	}
	return plan, cmp.Or(accountErr, err)
}

// ensureAccount makes a new one if the source was revoked or made again.
func (r renewer) ensureAccount(ctx context.Context) error {
	inUse := r.stored.Kubernetes.Account
	if current := epoch(r.source, r.Ledger); current != r.Remote.RenewerFor || r.Remote.Renewer == "" {
		next := renewerA
		if inUse.Name == renewerA {
			next = renewerB
		}
		// A ledger from an earlier day may not list the one in use.
		if err := errors.Join(r.DeleteObject(ctx, r.conn, r.accountNamed(next)), r.adopt(ctx, r.accountNamed(renewerA), r.accountNamed(renewerB))); err != nil {
			return err
		}
		r.Remote.Renewer, r.Remote.RenewerFor = next, current
	}
	return r.Make(ctx, r.conn, []account.Object{account.NewAccount(r.place(r.Remote.Renewer))})
}

func (r renewer) giveRights(ctx context.Context) (err error) {
	if r.admitted {
		err = r.Make(ctx, r.conn, r.rights(r.grants))
	}
	r.Remote.Grantable = slices.DeleteFunc(slices.Clone(r.grants), func(grant v1alpha1.Grant) bool {
		role, binding := r.rightTo(grant)
		had := slices.Contains(r.Remote.Grantable, grant)
		return !had && (r.Find(role.Ref).UID == "" || r.Find(binding.Ref).UID == "")
	})
	return err
}

// noteRights asks the target. Each right lets the renewer read its own role, and nothing else does.
func (r renewer) noteRights(ctx context.Context) error {
	var grantable []v1alpha1.Grant
	for _, grant := range r.grants {
		role, _ := r.rightTo(grant)
		exists, err := account.Exists(ctx, r.conn, role.Ref)
		if err != nil && !apierrors.IsForbidden(err) {
			return err
		}
		if exists {
			grantable = append(grantable, grant)
		}
	}
	r.Remote.Grantable = grantable
	return nil
}

// narrow takes away the rights that the spec no longer asks for, or the whole renewer.
func (r renewer) narrow(ctx context.Context) error {
	if r.needed() {
		return r.dropRights(ctx, r.rights(r.grants))
	}
	if err := r.DeleteObjects(ctx, r.conn, isRenewer); err != nil {
		return err
	}
	r.Remote.Renewer, r.Remote.Grantable = "", nil
	return r.dropRights(ctx, nil)
}

// dropRights deletes all but these.
func (s inTarget) dropRights(ctx context.Context, kept []account.Object) error {
	return s.dropVisible(ctx, func(ref record.Ref) bool { return isRight(ref) && !(account.Plan{Objects: kept}).Wants(ref) })
}

// dropVisible deletes oldest first, and so each role before its binding. What the
// renewer may no longer read, it leaves to the garbage collector, which takes it with its owner.
func (s inTarget) dropVisible(ctx context.Context, matches account.Match) error {
	for _, made := range s.Made {
		if !matches(made.Ref) {
			continue
		}
		if _, err := account.Exists(ctx, s.conn, made.Ref); s.conn.byRenewer && apierrors.IsForbidden(err) {
			s.Untrack(made.Ref)
		} else if err := s.DeleteObject(ctx, s.conn, made.Ref); err != nil {
			return err
		}
	}
	return nil
}
