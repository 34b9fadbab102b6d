// Package nodemanager finds what Deckhouse's node-manager publishes, and reads the API
// servers' addresses from it. It imports nothing of Latchkey's.
package nodemanager

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

const (
	// Namespace has a Secret for each group that machines join by hand.
	Namespace = "d8-cloud-instance-manager"
	// JoinGroup is the group without which the script cannot fetch the rest of a node's set-up.
	JoinGroup = "system:bootstrappers:d8-node-manager"

	// KeyAddresses is the one key of that Secret which is no secret.
	KeyAddresses = "apiserverEndpoints"
	namePrefix   = "manual-bootstrap-for-"
)

// Labels are on node-manager's Secrets. Deckhouse lets only its own accounts set the first.
var Labels = map[string]string{"heritage": "deckhouse", "module": "node-manager"}

// SecretName is that of a group's Secret.
func SecretName(group string) string { return namePrefix + group }

// GroupOf is the NodeGroup that one of node-manager's Secrets is for, if any.
func GroupOf(secretName string) (string, bool) { return strings.CutPrefix(secretName, namePrefix) }

// Addresses are the URLs of the API servers that a group's Secret lists.
func Addresses(published *corev1.Secret) ([]string, bool) {
	var addresses []string
	if _, isScript := GroupOf(published.Name); !isScript || yaml.Unmarshal(published.Data[KeyAddresses], &addresses) != nil {
		return nil, false
	}
	for i, address := range addresses {
		addresses[i] = "https://" + address
	}
	return addresses, true
}
