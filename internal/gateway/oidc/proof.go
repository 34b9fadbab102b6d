package oidc

import (
	"maps"
	"slices"
	"time"

	"github.com/latchkey-dev/latchkey/internal/gateway/table"
	"github.com/latchkey-dev/latchkey/internal/kube/naming"
)

// maxDepth is how many objects a claim may be nested in.
const maxDepth = 4

// Proof is what a verified token says.
type Proof struct {
	// Issuers are those of the settings whose keys it is signed with, by their names.
	Issuers  map[string]table.Issuer
	IssuedAt time.Time
	// Claims has those that are strings, each by its path.
	Claims map[string]string
}

// flatten leaves out a path that leads to two claims, since a login could not say which it means.
func flatten(payload map[string]any) map[string]string {
	claims, seen := map[string]string{}, map[string]bool{}
	var walk func(object map[string]any, prefix string, depth int)
	walk = func(object map[string]any, prefix string, depth int) {
		for key, value := range object {
			path := prefix + key
			if inner, nested := value.(map[string]any); nested && depth < maxDepth {
				walk(inner, path+"/", depth+1)
			}
			if text, isText := value.(string); isText && !seen[path] {
				claims[path] = text
			} else {
				delete(claims, path)
			}
			seen[path] = true
		}
	}
	walk(payload, "", 0)
	return claims
}

// ofJobs are the claims by which GitHub, Forgejo, GitLab and Kubernetes name a job or a pod.
var ofJobs = []string{
	"sub", "jti", "repository", "ref", "sha", "actor", "workflow_ref", "run_id", "run_attempt",
	"project_path", "pipeline_id", "job_id", "user_login", "kubernetes.io/pod/name",
}

// Identity is the claims that say whose the proof is, and which job's.
func (p Proof) Identity() map[string]string {
	identity := map[string]string{}
	for _, name := range slices.Concat(ofJobs, p.identifiedBy()) {
		if value, found := p.Claims[name]; found {
			identity[name] = value
		}
	}
	return identity
}

// Holder is the same for all proofs of one subject, and differs for a stranger's.
func (p Proof) Holder() string {
	parts := append(slices.Sorted(maps.Keys(p.Issuers)), p.Claims["sub"])
	for _, name := range p.identifiedBy() {
		parts = append(parts, p.Claims[name])
	}
	return naming.Digest(parts...)
}

func (p Proof) identifiedBy() (names []string) {
	for _, issuer := range slices.Sorted(maps.Keys(p.Issuers)) {
		names = append(names, p.Issuers[issuer].IdentifiedBy...)
	}
	return names
}
