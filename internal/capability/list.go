package capability

import (
	"fmt"
	"slices"
	"strings"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/engine/admission"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/kube/platform"
	"github.com/latchkey-dev/latchkey/internal/settings"
)

// List is the capabilities that a program has.
type List []Descriptor

// With returns a longer list. It panics if a descriptor lacks a part, or has another's name.
func (l List) With(more ...Descriptor) List {
	for _, d := range more {
		if parts := d.missing(); len(parts) > 0 {
			panic(fmt.Sprintf("capability %q lacks %s", d.Name, strings.Join(parts, "; ")))
		}
		if slices.ContainsFunc(l, func(other Descriptor) bool { return other.Name == d.Name || other.Hook.Name == d.Hook.Name }) {
			panic(fmt.Sprintf("capability %q shares its name, or its hook's, with another", d.Name))
		}
		l = append(slices.Clip(l), d)
	}
	return l
}

// WithTokens leaves out the capabilities that issue none.
func (l List) WithTokens() List {
	return slices.DeleteFunc(slices.Clone(l), func(d Descriptor) bool { return d.Tokens == nil })
}

// Find returns the first capability with tokens that passes a test.
func (l List) Find(test func(Descriptor) bool) (Descriptor, bool) {
	for _, d := range l {
		if d.Tokens != nil && test(d) {
			return d, true
		}
	}
	return Descriptor{}, false
}

// Named finds a capability with tokens by its name.
func (l List) Named(name v1alpha1.Capability) (Descriptor, bool) {
	return l.Find(func(d Descriptor) bool { return d.Name == name })
}

// OfKind finds the first capability with tokens whose sources are of a kind.
func (l List) OfKind(kind string) (Descriptor, bool) {
	return l.Find(func(d Descriptor) bool { return d.Kind.Kind == kind })
}

// Kinds are all that a client has to know.
func (l List) Kinds() (kinds []kube.Kind) {
	for _, d := range l {
		for _, kind := range append([]kube.Kind{d.Kind}, d.OtherKinds...) {
			if !kind.Empty() && !slices.ContainsFunc(kinds, func(known kube.Kind) bool { return known.GroupKind == kind.GroupKind }) {
				kinds = append(kinds, kind)
			}
		}
	}
	return kinds
}

// SourceKinds are the Kinds whose objects can ask for tokens.
func (l List) SourceKinds() []kube.Kind {
	return slices.DeleteFunc(l.Kinds(), func(kind kube.Kind) bool {
		_, asks := l.Find(func(d Descriptor) bool { return d.Kind.GroupKind == kind.GroupKind })
		return !asks
	})
}

// OwnKinds are the Kinds whose CRDs the module has.
func (l List) OwnKinds() []kube.Kind {
	return slices.DeleteFunc(l.Kinds(), func(kind kube.Kind) bool { return !kind.Own() })
}

// Guards are the admission policies, each once.
func (l List) Guards() (guards []admission.Guarded) {
	for _, d := range l.WithTokens() {
		if d.Guard != nil && !slices.ContainsFunc(guards, func(known admission.Guarded) bool { return known.Kind == d.Guard.Kind }) {
			guards = append(guards, *d.Guard)
		}
	}
	for _, d := range l {
		guards = append(guards, d.OtherGuards...)
	}
	return guards
}

// Rules are what the settings are checked against on a platform.
func (l List) Rules(on platform.Platform) settings.Rules {
	rules := settings.Rules{Platform: on}
	for _, d := range l.WithTokens() {
		rules.Policies = append(rules.Policies, d.Lifetimes)
	}
	return rules
}

// Stores finds each capability's records. One that only a newer release has is believed in the
// module's namespace, where no tenant can write, so that an older plugin still lists and purges it.
func (l List) Stores(moduleNamespace string) record.Stores {
	return func(name v1alpha1.Capability) record.Store {
		d, known := l.Named(name)
		if !known {
			d = Descriptor{Name: name}
		}
		return d.Store(moduleNamespace)
	}
}
