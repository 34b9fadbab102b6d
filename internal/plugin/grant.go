package plugin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/engine/account"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/kube/naming"
	"github.com/latchkey-dev/latchkey/internal/plugin/inventory"
	"github.com/latchkey-dev/latchkey/internal/report/reason"
	"github.com/latchkey-dev/latchkey/internal/settings"
	"github.com/latchkey-dev/latchkey/internal/settings/duration"
)

// grant is one run of that command.
type grant struct {
	*session
	role, length, file string
	timeout            time.Duration
	// made is what to delete again if it fails.
	made []client.Object
}

func (s *session) grant() *cobra.Command {
	g := grant{session: s}
	cmd := &cobra.Command{
		Use:   "grant NAME --role ROLE --for DURATION",
		Short: "Give a person a kubeconfig with a role in one namespace, for a fixed time",
		Long: "Give a person a kubeconfig with a role in one namespace, for a fixed time.\n\n" +
			"It makes a ServiceAccount, a RoleBinding and an Access. Deleting the Access ends the grant early, and removes the others.",
		Args: cobra.ExactArgs(1),
		RunE: s.run(func(ctx context.Context, args []string) error {
			err := g.give(ctx, args[0])
			if err != nil {
				err = errors.Join(err, g.takeBack(context.WithoutCancel(ctx)))
			}
			return err
		}),
	}
	cmd.Flags().StringVar(&g.role, "role", "", "a Role of the namespace, or else a ClusterRole; role/NAME or clusterrole/NAME says which")
	cmd.Flags().StringVar(&g.length, "for", "", "how long the kubeconfig works, such as 8h or 2d")
	cmd.Flags().StringVarP(&g.file, "file", "f", "", "write the kubeconfig to this file, with mode 0600, and not to stdout")
	cmd.Flags().DurationVar(&g.timeout, "timeout", 45*time.Second, "how long to wait for Latchkey")
	_ = errors.Join(cmd.MarkFlagRequired("role"), cmd.MarkFlagRequired("for"))
	return cmd
}

func (g *grant) give(ctx context.Context, name string) error {
	length, err := duration.Parse(g.length)
	if err != nil {
		return fmt.Errorf("--for: %w", err)
	}
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return fmt.Errorf("%.64q cannot be an object's name: use lower-case letters, digits, dashes and dots", name)
	}
	role, err := g.findRole(ctx)
	if err != nil {
		return err
	}
	now, err := g.API.Now(ctx)
	if err != nil {
		return err
	}
	end := now.Add(length).Truncate(time.Second)
	access, err := g.create(ctx, name, role, length, end)
	if err != nil {
		return err
	}
	if err := g.awaitReady(ctx, access); err != nil {
		return err
	}
	output := access.Status.Outputs[0]
	if output.ExpiresAt.Time.Before(end) {
		return fmt.Errorf("the kubeconfig would stop working at %s, because maxTTL or the API server allows no longer token: ask for less",
			stamp(output.ExpiresAt.Time))
	}
	d, _ := g.Capabilities.OfKind("Access")
	source := record.Source{Kind: d.Kind.Kind, Namespace: g.Namespace, Name: name}
	data, err := g.usable(ctx, d.ID(source, record.Place{Namespace: output.Namespace, Name: output.Name}))
	if err != nil {
		return err
	}
	if err := g.deliver(data["kubeconfig"], g.file); err != nil {
		return err
	}
	g.progress("%s has the %s %s in namespace %s. Access ends at %s, in %s. To end it sooner: kubectl delete %s",
		name, role.Kind, role.Name, g.Namespace, stamp(end), duration.Format(length), inventory.Argument(source))
	return nil
}

// findRole passes over a ClusterRole that the user may not read. The API server then refuses to bind one that is not there.
func (g *grant) findRole(ctx context.Context) (rbacv1.RoleRef, error) {
	kinds, name := []string{account.Role, account.ClusterRole}, strings.TrimSpace(g.role)
	if kind, rest, given := strings.Cut(name, "/"); given {
		kinds, name = slices.DeleteFunc(kinds, func(known string) bool { return !strings.EqualFold(known, kind) }), rest
	}
	if len(kinds) == 0 || name == "" {
		return rbacv1.RoleRef{}, errors.New("--role: give NAME, role/NAME or clusterrole/NAME")
	}
	for _, kind := range kinds {
		found, err := account.Exists(ctx, g.API, record.Ref{Kind: kind, Place: record.Place{Namespace: g.Namespace, Name: name}})
		if found || (apierrors.IsForbidden(err) && kind == kinds[len(kinds)-1]) {
			return rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: kind, Name: name}, nil
		}
		if err != nil && !apierrors.IsForbidden(err) {
			return rbacv1.RoleRef{}, err
		}
	}
	return rbacv1.RoleRef{}, fmt.Errorf("--role: there is no %s %q for namespace %q", inventory.OneOf(kinds), name, g.Namespace)
}

// create takes over nothing that exists, since such an account may have other rights, and such an Access other holders.
func (g *grant) create(ctx context.Context, name string, role rbacv1.RoleRef, length time.Duration, end time.Time) (*v1alpha1.Access, error) {
	own := metav1.ObjectMeta{Namespace: g.Namespace, Name: naming.Object("grant-" + name)}
	user := &corev1.ServiceAccount{ObjectMeta: own}
	binding := &rbacv1.RoleBinding{ObjectMeta: own, RoleRef: role, Subjects: []rbacv1.Subject{{Kind: account.ServiceAccount, Namespace: own.Namespace, Name: own.Name}}}
	access := &v1alpha1.Access{ObjectMeta: metav1.ObjectMeta{Namespace: g.Namespace, Name: name}, Spec: v1alpha1.AccessSpec{
		ServiceAccountName: v1alpha1.AccountName(own.Name), Outputs: []v1alpha1.LocalOutput{{Name: v1alpha1.SecretName(own.Name)}},
		// One token then lasts to the end.
		TTL: v1alpha1.Duration(duration.Format(max(length, settings.MinBoundTTL))), ExpiresAt: &metav1.Time{Time: end},
	}}
	for _, object := range []client.Object{user, binding, access} {
		if err := g.API.Create(ctx, object); apierrors.IsAlreadyExists(err) {
			return nil, fmt.Errorf("%w: choose another name, or delete the earlier grant with `kubectl delete access/%s -n %s`", err, name, g.Namespace)
		} else if err != nil {
			return nil, err
		}
		g.made = append(g.made, object)
	}
	owner := metav1.OwnerReference{APIVersion: v1alpha1.GroupVersion.String(), Kind: "Access", Name: name, UID: access.UID}
	for _, object := range []client.Object{user, binding} {
		patch := client.MergeFrom(object.DeepCopyObject().(client.Object))
		object.SetOwnerReferences([]metav1.OwnerReference{owner})
		if err := g.API.Patch(ctx, object, patch); err != nil {
			return nil, err
		}
	}
	return access, nil
}

func (g *grant) awaitReady(ctx context.Context, access *v1alpha1.Access) error {
	waiting, cancel := context.WithTimeout(ctx, g.timeout)
	defer cancel()
	last := "it has not acted: check that it is running"
	err := poll(waiting, func(ctx context.Context) (bool, error) {
		if err := g.API.Get(ctx, client.ObjectKeyFromObject(access), access); err != nil {
			return false, err
		}
		ready := meta.FindStatusCondition(access.Status.Conditions, v1alpha1.ConditionReady)
		switch {
		case ready == nil:
			return false, nil
		case ready.Status == metav1.ConditionTrue:
			return true, nil
		case ready.Reason == string(reason.Pending), ready.Reason == string(reason.AccountNotFound):
			// Latchkey may see the Access before it sees the account.
			last = ready.Message
			return false, nil
		default:
			return false, fmt.Errorf("%s: %s", ready.Reason, ready.Message)
		}
	})
	if err != nil && waiting.Err() != nil {
		return fmt.Errorf("waited %s for Latchkey: %s", duration.Format(g.timeout), last)
	}
	return err
}

func (g *grant) takeBack(ctx context.Context) (err error) {
	for _, object := range slices.Backward(g.made) {
		if failure := kube.Delete(ctx, g.API, object); failure != nil {
			err = errors.Join(err, fmt.Errorf("%s was made, and is left: %w", object.GetName(), failure))
		}
	}
	return err
}
