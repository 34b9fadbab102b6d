package hook

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/engine/account"
	"github.com/latchkey-dev/latchkey/internal/engine/credential"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/issuer/satoken"
	"github.com/latchkey-dev/latchkey/internal/kube"
)

// Ledgers watches the ledgers of one capability.
func Ledgers(capability v1alpha1.Capability) Binding[record.Ledger] {
	return Binding[record.Ledger]{
		Name: "ledgers", Kind: kube.Secret, Namespace: InModule, Labels: Labelled(v1alpha1.LabelAccount, string(capability)), Fields: record.OfType,
		Reads:  Reads{Annotation(record.AnnotationState), Annotation(v1alpha1.AnnotationSource), Label(v1alpha1.LabelAccount)},
		Filter: func(object *unstructured.Unstructured) (record.Ledger, bool) { return record.SightLedger(object) },
	}
}

// Ledgers returns the ledgers of one capability, by their source's mark.
func (in *Input) Ledgers(capability v1alpha1.Capability) map[string]record.Ledger {
	ledgers := map[string]record.Ledger{}
	for _, ledger := range Ledgers(capability).All(in) {
		ledgers[ledger.Source.String()] = ledger
	}
	return ledgers
}

func made(capability v1alpha1.Capability) (bindings []Binding[account.Sighting]) {
	for _, kind := range account.Kinds {
		reads := Reads{Version, Annotation(v1alpha1.AnnotationSource)}
		if strings.HasSuffix(kind.Kind, "Binding") {
			reads = append(reads, ".roleRef | .kind, .name")
		}
		bindings = append(bindings, Binding[account.Sighting]{
			Name: "made-" + strings.ToLower(kind.Kind), Kind: kind, Labels: Labelled(v1alpha1.LabelAccount, string(capability)), Reads: reads, Limit: 1 << 10,
			Filter: func(object *unstructured.Unstructured) (account.Sighting, bool) { return account.Sight(object), true },
		})
	}
	return bindings
}

func anchors(capability v1alpha1.Capability) Binding[satoken.AnchorSighting] {
	return Binding[satoken.AnchorSighting]{
		Name: "anchors", Kind: kube.Secret, Namespace: Scope(accountNamespace.Named), If: account.Guarded.If,
		Labels: Labelled(v1alpha1.LabelAnchor, string(capability)), Reads: Reads{Annotation(satoken.AnnotationRecord)},
		Filter: func(object *unstructured.Unstructured) (satoken.AnchorSighting, bool) {
			return satoken.SightAnchor(object), true
		},
	}
}

// AccountBindings are what Input.Accounts and Input.AccountSafety read.
func AccountBindings(capability v1alpha1.Capability) []Watch {
	watches := slices.Concat([]Watch{Ledgers(capability), anchors(capability)}, Guard(account.Guarded).Bindings(), AccountNamespaceBindings)
	for _, binding := range made(capability) {
		watches = append(watches, binding)
	}
	return watches
}

// Accounts begins a pass over one capability's accounts in this cluster. Where
// they are apart from their records, it has the run revoke through anchors.
func (in *Input) Accounts(run *credential.Run, capability v1alpha1.Capability, names account.Namer) account.Local {
	local := account.Local{
		Run: run, Capability: capability, Platform: in.Platform, Names: names,
		Ledgers: in.Ledgers(capability), Seen: map[record.Ref]account.Sighting{},
	}
	for _, binding := range made(capability) {
		for _, object := range binding.All(in) {
			local.Seen[object.Ref] = object
		}
	}
	if in.AccountsApart() {
		local.Anchors, local.Anchored = &satoken.Anchors{API: in.API, Namespace: in.AccountNamespace}, anchors(capability).All(in)
		run.Revoke = local.Anchors.Revoke
	}
	return local
}
