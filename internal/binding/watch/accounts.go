package watch

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/binding"
	"github.com/latchkey-dev/latchkey/internal/engine/account"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/issuer/satoken"
	"github.com/latchkey-dev/latchkey/internal/kube"
)

// Ledgers watches the ledgers of one capability.
func Ledgers(capability v1alpha1.Capability) binding.Binding[record.Ledger] {
	return binding.Binding[record.Ledger]{
		Name: "ledgers", Kind: kube.Secret, Namespace: binding.InModule, Labels: binding.Labelled(v1alpha1.LabelAccount, string(capability)), Fields: record.OfType,
		Reads:  binding.Reads{binding.Annotation(record.AnnotationState), binding.Annotation(v1alpha1.AnnotationSource), binding.Label(v1alpha1.LabelAccount)},
		Filter: func(object *unstructured.Unstructured) (record.Ledger, bool) { return record.LedgerOf(object) },
	}
}

// LedgersByMark returns the ledgers of one capability, by their source's mark.
func LedgersByMark(in *binding.Input, capability v1alpha1.Capability) map[string]record.Ledger {
	ledgers := map[string]record.Ledger{}
	for _, ledger := range Ledgers(capability).All(in) {
		ledgers[ledger.Source.String()] = ledger
	}
	return ledgers
}

func made(capability v1alpha1.Capability, kind schema.GroupVersionKind) binding.Binding[account.Labelled] {
	objects := binding.Binding[account.Labelled]{
		Name: "made-" + strings.ToLower(kind.Kind), Kind: kind, Labels: binding.Labelled(v1alpha1.LabelAccount, string(capability)),
		Reads: binding.Reads{binding.Version, binding.Annotation(v1alpha1.AnnotationSource)}, Limit: 1 << 10,
		Filter: func(object *unstructured.Unstructured) (account.Labelled, bool) {
			return account.LabelledOf(object), true
		},
	}
	switch kind.Kind {
	case account.RoleBinding, account.ClusterRoleBinding:
		objects.Reads = append(objects.Reads, ".roleRef | .kind, .name")
	case account.Anchor:
		// Ledgers have the same label.
		objects.Fields = map[string]string{"type": string(account.AnchorType)}
	case account.ConfigMap:
		objects.Namespace = binding.InModule
	}
	return objects
}

// Anchors watches the anchors of one capability, where the accounts are apart from their records.
func Anchors(capability v1alpha1.Capability) binding.Binding[satoken.Anchor] {
	return binding.Binding[satoken.Anchor]{
		Name: "anchors", Kind: kube.Secret, Namespace: binding.Scope(accountNamespace.Named), If: account.Guarded.If,
		Labels: binding.Labelled(v1alpha1.LabelAnchor, string(capability)), Reads: binding.Reads{binding.Annotation(satoken.AnnotationRecord)},
		Filter: func(object *unstructured.Unstructured) (satoken.Anchor, bool) {
			return satoken.AnchorOf(object), true
		},
	}
}

// AccountBindings are what Anchors and AccountSafety read.
func AccountBindings(capability v1alpha1.Capability) []binding.Watch {
	return slices.Concat([]binding.Watch{Anchors(capability)}, Guard(account.Guarded).Bindings(), AccountNamespaceBindings)
}

// LedgerBindings are what LedgersByMark and Made read.
func LedgerBindings(capability v1alpha1.Capability, kinds []schema.GroupVersionKind) []binding.Watch {
	watches := []binding.Watch{Ledgers(capability)}
	for _, kind := range kinds {
		watches = append(watches, made(capability, kind))
	}
	return watches
}

// Made returns the objects of these kinds that are labelled as made for one capability's sources.
func Made(in *binding.Input, capability v1alpha1.Capability, kinds []schema.GroupVersionKind) map[record.Ref]account.Labelled {
	objects := map[record.Ref]account.Labelled{}
	for _, kind := range kinds {
		for _, object := range made(capability, kind).All(in) {
			objects[object.Ref] = object
		}
	}
	return objects
}
