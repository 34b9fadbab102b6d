// Package platform describes what differs between the clusters that the hooks
// serve. Hosts choose one, and hooks only read it. It imports nothing.
package platform

// Platform is what the hooks must know of their surroundings.
type Platform struct {
	// Namespace is the module's.
	Namespace string
	// AccountNamespace has the accounts that Latchkey makes.
	AccountNamespace string
	// HelmMakesNamespace is true where the chart renders the module's namespace, which nothing else may then make.
	HelmMakesNamespace bool
	// NodeManager is true where machines join by node-manager's scripts, and kubeadm cannot.
	NodeManager bool
	// ApproverStalls is true where a certificate request that stays pending holds up another approver.
	ApproverStalls bool
	// MayCloseKubeSystem is true where a provider may refuse every write to kube-system.
	MayCloseKubeSystem bool
	// OwnDeployment is true where Latchkey may run in a Deployment of its own, whose image then has the gateway too.
	OwnDeployment bool
}

// Deckhouse exempts the accounts of every d8- and kube- namespace from its own
// guards, so Latchkey's accounts cannot be in the module's.
var Deckhouse = Platform{
	Namespace: "d8-latchkey", AccountNamespace: "latchkey-accounts",
	HelmMakesNamespace: true, NodeManager: true, ApproverStalls: true,
}

// Standalone is any other cluster.
func Standalone(namespace string) Platform {
	return Platform{Namespace: namespace, AccountNamespace: namespace, MayCloseKubeSystem: true, OwnDeployment: true}
}

// Of is the platform on which the module has this namespace, for programs that look on from outside.
func Of(namespace string) Platform {
	if namespace == Deckhouse.Namespace {
		return Deckhouse
	}
	return Standalone(namespace)
}

// AccountsApart reports whether the accounts have a namespace of their own.
func (p Platform) AccountsApart() bool { return p.AccountNamespace != p.Namespace }

// HasNodeManager is NodeManager as a test, for a binding.
func (p Platform) HasNodeManager() bool { return p.NodeManager }

// OwnLabels have the platform guard an object as it does the rest of the module.
func (p Platform) OwnLabels() map[string]string {
	if p != Deckhouse {
		return nil
	}
	return map[string]string{"heritage": "deckhouse", "module": "latchkey"}
}
