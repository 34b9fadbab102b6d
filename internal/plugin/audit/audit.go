// Package audit finds the long-lived credentials that Latchkey does not manage.
package audit

import (
	"cmp"
	"context"
	"path"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/capability/access"
	"github.com/latchkey-dev/latchkey/internal/engine/account"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/issuer/bootstrap"
	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/kube/naming"
	"github.com/latchkey-dev/latchkey/internal/settings/duration"
)

// distant is the most that a bootstrap token may have left without being reported.
const distant = 7 * duration.Day

// Finding is a long-lived credential that Latchkey does not manage.
type Finding struct {
	Secret    record.Place      `json:"secret"`
	Type      corev1.SecretType `json:"type"`
	Subject   string            `json:"subject"`
	ExpiresAt time.Time         `json:"expiresAt,omitzero"`
	// LastUsed is the day that the API server noted, if it has.
	LastUsed string `json:"lastUsed,omitempty"`
	// Bindings are those that name the account.
	Bindings []string `json:"bindings,omitempty"`
	// Replacement has the same grants, if there are any.
	Replacement *v1alpha1.ClusterAccess `json:"replacement,omitempty"`
}

// Find returns legacy ServiceAccount tokens, and bootstrap tokens with no expiry or a distant one.
// With a namespace it finds only that one's Secrets, and still their accounts' bindings in all.
func Find(ctx context.Context, api kube.API, namespace string) ([]Finding, error) {
	now, nowErr := api.Now(ctx)
	legacy, legacyErr := kube.ListMetadata(ctx, api, kube.Secret, client.InNamespace(namespace),
		client.MatchingFields{"type": string(corev1.SecretTypeServiceAccountToken)})
	var tokens corev1.SecretList
	var local rbacv1.RoleBindingList
	var wide rbacv1.ClusterRoleBindingList
	var tokensErr error
	if namespace == "" || namespace == metav1.NamespaceSystem {
		tokensErr = api.List(ctx, &tokens, client.InNamespace(metav1.NamespaceSystem), client.MatchingFields{"type": string(corev1.SecretTypeBootstrapToken)})
	}
	if err := cmp.Or(nowErr, legacyErr, tokensErr, api.List(ctx, &local), api.List(ctx, &wide)); err != nil {
		return nil, err
	}
	bindings := local.Items
	for _, binding := range wide.Items {
		bindings = append(bindings, rbacv1.RoleBinding{ObjectMeta: binding.ObjectMeta, RoleRef: binding.RoleRef, Subjects: binding.Subjects})
	}

	var findings []Finding
	for _, found := range legacy {
		findings = append(findings, legacyFinding(found.ObjectMeta, bindings))
	}
	for _, found := range tokens.Items {
		expiration := string(found.Data[bootstrap.KeyExpiration])
		expiresAt, _ := time.Parse(time.RFC3339, expiration)
		if _, ours := record.ParseMark(&found); !ours && (expiration == "" || expiresAt.Sub(now) > distant) {
			findings = append(findings, Finding{
				Secret: record.PlaceOf(&found), Type: found.Type,
				Subject: bootstrap.UserPrefix + string(found.Data[bootstrap.KeyID]), ExpiresAt: expiresAt,
			})
		}
	}
	return findings, nil
}

func legacyFinding(secret metav1.ObjectMeta, bindings []rbacv1.RoleBinding) Finding {
	name := secret.Annotations[corev1.ServiceAccountNameKey]
	finding := Finding{
		Secret: record.PlaceOf(&secret), Type: corev1.SecretTypeServiceAccountToken,
		Subject: account.User(record.Place{Namespace: secret.Namespace, Name: name}), LastUsed: secret.Labels["kubernetes.io/legacy-token-last-used"],
	}
	var grants []v1alpha1.Grant
	for _, binding := range bindings {
		names := func(s rbacv1.Subject) bool {
			asAccount := s.Kind == rbacv1.ServiceAccountKind && s.Name == name && cmp.Or(s.Namespace, binding.Namespace) == secret.Namespace
			return asAccount || (s.Kind == rbacv1.UserKind && s.Name == finding.Subject)
		}
		if !slices.ContainsFunc(binding.Subjects, names) {
			continue
		}
		finding.Bindings = append(finding.Bindings, path.Join(binding.Namespace, binding.Name))
		grant := access.Grant(binding.Namespace, binding.RoleRef.Kind, binding.RoleRef.Name)
		if !slices.Contains(grants, grant) {
			grants = append(grants, grant)
		}
	}
	if len(grants) > 0 {
		finding.Replacement = &v1alpha1.ClusterAccess{
			TypeMeta:   metav1.TypeMeta{APIVersion: v1alpha1.GroupVersion.String(), Kind: "ClusterAccess"},
			ObjectMeta: metav1.ObjectMeta{Name: naming.Object(secret.Namespace + "." + secret.Name)},
			Spec: v1alpha1.ClusterAccessSpec{Grants: grants, Outputs: []v1alpha1.Output{{
				Namespace:   v1alpha1.NamespaceName(secret.Namespace),
				LocalOutput: v1alpha1.LocalOutput{Name: v1alpha1.SecretName(naming.Object(secret.Name + "-rotating")), Format: v1alpha1.FormatToken},
			}}},
		}
	}
	return finding
}
