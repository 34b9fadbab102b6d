package kube

import (
	"k8s.io/apimachinery/pkg/types"
)

// Operation is one step of a JSON patch.
type Operation struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value"`
}

// StatusPatch replaces the status of this very object, and not that of a later one of the same name.
func StatusPatch[Status any](uid types.UID, status Status) []Operation {
	return []Operation{{"test", "/metadata/uid", uid}, {"add", "/status", status}}
}
