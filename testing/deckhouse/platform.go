// Package deckhouse has stand-ins for what Deckhouse does around a module, its unkind habits too.
package deckhouse

import (
	_ "embed"
	"encoding/json"
	"net/http"
	"regexp"

	authorizationv1 "k8s.io/api/authorization/v1"
)

// Namespace is the controller's own.
const Namespace = "d8-system"

// Platform is Deckhouse's namespaces, node-manager's binding, and the policy that guards what has Deckhouse's heritage.
//
//go:embed platform.yaml
var Platform string

var systemNamespace = regexp.MustCompile(`^(|d8-.*|kube-.*|default)$`)

// MultiTenancy is an authorization webhook. It gives one user every right in every
// namespace but the system's, as a SuperAdmin has who is kept out of those.
func MultiTenancy(user string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var review authorizationv1.SubjectAccessReview
		if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		asked := review.Spec.ResourceAttributes
		review.Status.Allowed = review.Spec.User == user && asked != nil && !systemNamespace.MatchString(asked.Namespace)
		_ = json.NewEncoder(w).Encode(review)
	}
}
