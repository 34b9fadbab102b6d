// Package tempadmin makes an admin of a cluster that lasts minutes, so that a user's own
// login never has to leave their machine. It imports the client, and no SDK.
package tempadmin

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strings"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	k8slabels "k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/kube/secret"
)

const (
	// TTL is the least that an API server grants. The token ends then, even if nothing is cleaned up.
	TTL = 10 * time.Minute
	// Label is on all that is made for one access, so that what a killed command has left is found again.
	Label = "latchkey.dev/connect"

	prefix, accountName = "latchkey-connect-", "admin"
)

// Admin is an account in a namespace of its own, where nobody else may make tokens.
type Admin struct {
	// API is the cluster, as the user.
	API kube.API
	// For tells this access from those of other clusters, and is a label's value.
	For string
	// NamespaceLabels are any that the cluster demands.
	NamespaceLabels map[string]string
}

// Make returns the admin's token. Call Remove afterwards, also if this fails.
func (a Admin) Make(ctx context.Context) (secret.Value, error) {
	if err := a.Remove(ctx); err != nil {
		return secret.Value{}, err
	}
	name, labels := prefix+strings.ToLower(rand.Text()[:10]), map[string]string{Label: a.For}
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: k8slabels.Merge(a.NamespaceLabels, labels)}}
	if err := a.API.Create(ctx, namespace); err != nil {
		return secret.Value{}, err
	}
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: name, Name: accountName}}
	binding := &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{
			Name: name, Labels: labels,
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "Namespace", Name: name, UID: namespace.UID}},
		},
		RoleRef:  rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: "cluster-admin"},
		Subjects: []rbacv1.Subject{{Kind: "ServiceAccount", Namespace: name, Name: accountName}},
	}
	for _, object := range []client.Object{account, binding} {
		if err := a.API.Create(ctx, object); err != nil {
			return secret.Value{}, err
		}
	}
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(TTL.Seconds()))}}
	err := a.API.SubResource("token").Create(ctx, account, request)
	return secret.New(request.Status.Token), err
}

// Remove takes the admin's rights away at once, and then deletes the rest.
func (a Admin) Remove(ctx context.Context) error {
	own := client.MatchingLabels{Label: a.For}
	bindings, bindingsErr := kube.ListMetadata(ctx, a.API, kube.RBAC("ClusterRoleBinding"), own)
	namespaces, namespacesErr := kube.ListMetadata(ctx, a.API, kube.Namespace, own)
	errs := []error{cmp.Or(bindingsErr, namespacesErr)}
	// Whoever may only label something must not have it deleted.
	foreign := func(object metav1.PartialObjectMetadata) bool { return !strings.HasPrefix(object.Name, prefix) }
	for _, binding := range slices.DeleteFunc(bindings, foreign) {
		errs = append(errs, kube.Destroy(ctx, a.API, &binding))
	}
	for _, namespace := range slices.DeleteFunc(namespaces, foreign) {
		account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: namespace.Name, Name: accountName}}
		errs = append(errs, client.IgnoreNotFound(a.API.Delete(ctx, account)), kube.Delete(ctx, a.API, &namespace))
	}
	return errors.Join(errs...)
}
