package remote

import (
	"cmp"
	"context"
	"errors"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/latchkey-dev/latchkey/internal/access"
	"github.com/latchkey-dev/latchkey/internal/account"
	"github.com/latchkey-dev/latchkey/internal/naming"
	"github.com/latchkey-dev/latchkey/internal/reason"
)

func (t *Target) visit(ctx context.Context, book *account.Book, given *corev1.Secret) error {
	if !t.closing() {
		if err := t.open(ctx, book); err != nil {
			return err
		}
		book.Note(t.plan())
	}
	var problem *reason.Problem
	ignoredBefore := book.Target.Ignored
	if !t.closing() || len(book.Made) > 0 {
		t.link, problem = t.connect(ctx, &book.Target, given)
	}
	book.Target.Down = problem != nil
	if ignored := book.Target.Ignored; misleading(ignored) && !ignored.Equal(ignoredBefore) {
		t.Events.Emit(ctx, t.Access.Source.Reference(), ignored)
	}

	switch {
	case t.closing():
		problem = t.close(ctx, book, problem)
	case problem == nil:
		problem = explain(t.link.login, t.serve(ctx, book))
	}
	digest := t.plan().Digest()
	err := book.Settle(ctx, t.Events, t.Access.Source, digest, problem)
	t.Ledger = book.Ledger
	return err
}

// misleading reports whether a problem is a mistake in the kubeconfig, and not a state of the target.
func misleading(problem *reason.Problem) bool {
	return problem != nil && (problem.Reason == reason.DifferentCluster || problem.Reason == reason.InvalidKubeconfig)
}

// open names the source's namespace in the target. The name depends on this
// cluster, so that two which use one target stay apart.
func (t *Target) open(ctx context.Context, book *account.Book) error {
	if book.Target.Namespace == "" {
		system := &corev1.Namespace{}
		if err := t.API.Get(ctx, client.ObjectKey{Name: metav1.NamespaceSystem}, system); err != nil {
			return err
		}
		readable := namespacePrefix + strings.ReplaceAll(t.Access.Source.Name, ".", "-")
		book.Target.Namespace = naming.Unique(readable, string(system.UID), t.Access.Source.String())
	}
	book.Target.Spec, book.Admitted = new(t.spec()), cmp.Or(t.Access.Admitted, book.Admitted)
	t.Ledger = book.Ledger
	return nil
}

func (t *Target) serve(ctx context.Context, book *account.Book) error {
	t.adoptCA(ctx)
	book.Target.Server, book.Target.TLSServerName = t.link.login.Server, t.link.login.TLSServerName
	book.Target.CA, book.Target.Endpoint = string(t.link.login.CA.PEM()), t.link.login.Digest()
	if !t.link.byRenewer {
		if err := book.Make(ctx, t.link, []account.Object{t.namespace()}); err != nil {
			return err
		}
	}
	plan := t.plan()
	renewerErr := t.equipRenewer(ctx, book)
	var tooWide error
	if t.link.byRenewer {
		plan, tooWide = t.withinRenewersRights(book, plan)
	}
	if err := errors.Join(book.Apply(ctx, t.link, plan, infrastructure), renewerErr); err != nil {
		return err
	}
	// The renewer's right to a binding goes only after the binding has.
	if err := errors.Join(t.dropKeepers(ctx, book, t.keepers()), t.sweep(ctx, book)); err != nil {
		return err
	}
	return cmp.Or(tooWide, t.checkRoles(ctx))
}

func (t *Target) checkRoles(ctx context.Context) error {
	for _, grant := range t.Access.Spec.Grants {
		exists, err := account.Exists(ctx, t.link, access.Role(grant))
		if err != nil {
			return err
		}
		if !exists {
			return access.RoleNotFound(grant)
		}
	}
	return nil
}
