// Package capability says what a capability is, and does for each what is the same for all. Its
// folders are the capabilities themselves, which it does not import: builtin has their list.
package capability

import (
	"cmp"
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/binding"
	"github.com/latchkey-dev/latchkey/internal/engine/account"
	"github.com/latchkey-dev/latchkey/internal/engine/admission"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/issuer/satoken"
	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/kube/platform"
	"github.com/latchkey-dev/latchkey/internal/settings"
)

// Descriptor is all that the rest of Latchkey knows of a capability.
type Descriptor struct {
	// Name is stored in labels and records, and so can never change.
	Name v1alpha1.Capability
	// Kind is that of its sources or, without Tokens, of what it makes, if anything.
	// OtherKinds are any more that it reads or writes, and that Kubernetes lacks.
	Kind       kube.Kind
	OtherKinds []kube.Kind
	// CRD, if set, is a manifest that the standalone host applies where the cluster has no such CRD.
	CRD []byte

	// Hook serves it. Helpers are any further hooks, and get no bindings to its credentials.
	Hook    Hook
	Helpers []Hook
	// Values, if set, writes what its templates read.
	Values *Values
	// OtherGuards are its admission policies, apart from the Guard of its Tokens.
	OtherGuards []admission.Guarded

	// Tokens is nil for a capability that issues none.
	*Tokens
}

// Values are a capability's part of the discovery hook.
type Values struct {
	// Bindings are those that Set reads.
	Bindings []binding.Watch
	Set      func(context.Context, *binding.Input) error
}

// Tokens describes the credentials of a capability.
type Tokens struct {
	// Sources watches the objects that ask for them.
	Sources binding.Finder
	// Asks, if set, picks those among all objects of the kind.
	Asks func(*unstructured.Unstructured) bool
	// Secret gives a source's only Secret by its name. Outputs is set instead where an object lists its Secrets.
	Secret  func(source record.Source, moduleNamespace string) record.Place
	Outputs func(*unstructured.Unstructured) []record.Place
	// Label is the value of the label latchkey.dev/credential, if that is not the Name.
	Label string

	// Records is where its records live.
	Records record.Location
	// Lifetimes reads its section of the settings.
	Lifetimes func(settings.Settings) settings.Policy
	// Guard is its admission policy, if it has one.
	Guard *admission.Guarded
	// Accounts is set if each source has a ledger of objects in this cluster. An account
	// is among them, unless the Records are beside a tenant's own.
	Accounts account.Namer
	// Logins, if set, puts in words who may log in to a source at the gateway.
	Logins func(*unstructured.Unstructured) []string
	// OutlivesDisabling, if set, picks the credentials that stay when the module is disabled.
	OutlivesDisabling func(id record.ID, moduleNamespace string) bool

	// Try is how the plugin tries a token.
	Try TryFunc
	// Describe puts a source's rights in words. The claims are those of its current token, if any.
	Describe func(*unstructured.Unstructured, satoken.Claims, platform.Platform) Description
	// Plugin is what else the plugin has to know, which for most capabilities is nothing.
	Plugin Plugin

	// Example is a manifest in YAML: a source, and then what it needs that the module lacks.
	// The tests of the promises serve it, unless they have a fixture of their own for the capability.
	Example string
}

// ID identifies a source's credential in a Secret.
func (d Descriptor) ID(source record.Source, secret record.Place) record.ID {
	return record.ID{Capability: d.Name, Source: source, Secret: secret}
}

// Credentials are those that an object of the Kind asks this capability for.
func (d Descriptor) Credentials(object *unstructured.Unstructured, moduleNamespace string) (ids []record.ID) {
	source := record.SourceOf(object)
	switch {
	case d.Asks != nil && !d.Asks(object):
		return nil
	case d.Secret != nil:
		return []record.ID{d.ID(source, d.Secret(source, moduleNamespace))}
	}
	for _, output := range d.Outputs(object) {
		ids = append(ids, d.ID(source, output))
	}
	return ids
}

// MakesAccounts reports whether each source has an account of its own in this cluster.
func (d Descriptor) MakesAccounts() bool {
	return d.Tokens != nil && d.Accounts != nil && d.Records != record.BesideSecret
}

// MadeKinds are those of the objects that its ledgers list in this cluster.
func (d Descriptor) MadeKinds() (kinds []schema.GroupVersionKind) {
	if d.MakesAccounts() {
		kinds = slices.Clone(account.Kinds)
	}
	for _, kind := range account.LoginKinds {
		if d.Logins != nil && !slices.Contains(kinds, kind) {
			kinds = append(kinds, kind)
		}
	}
	return kinds
}

// Store is where its records are, for a module in this namespace.
func (d Descriptor) Store(moduleNamespace string) record.Store {
	store := record.Store{Capability: d.Name, Location: record.InModule, Namespace: moduleNamespace, Label: string(d.Name)}
	if d.Tokens != nil {
		store.Location, store.Label = d.Records, cmp.Or(d.Label, store.Label)
		store.SourceKind, store.SecretOf = d.Kind.Kind, d.Secret
	}
	return store
}

// missing names the parts that the descriptor needs and lacks.
func (d Descriptor) missing() (parts []string) {
	need := func(part string, given bool) {
		if !given {
			parts = append(parts, part)
		}
	}
	need("Name", d.Name != "")
	need("Hook", d.Hook.Name != "" && d.Hook.Handle != nil)
	if d.Tokens == nil {
		return parts
	}
	need("Kind", d.Kind.Kind != "" && d.Kind.CRD != "" && len(d.Kind.Versions) > 0)
	need("Sources", d.Sources != nil)
	need("either Secret or Outputs", (d.Secret == nil) != (d.Outputs == nil))
	need("Records", d.Records != 0)
	need("Accounts, for its Logins", d.Logins == nil || d.Accounts != nil)
	need("Plugin.PurgeRemote, for records of another cluster", d.Records != record.ForRemote || d.Plugin.PurgeRemote != nil)
	need("Lifetimes", d.Lifetimes != nil)
	need("Try", d.Try != nil)
	need("Describe", d.Describe != nil)
	return parts
}
