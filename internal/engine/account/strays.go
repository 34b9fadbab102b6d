package account

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/kube/platform"
)

var (
	// Kinds are those of the objects that are made for an account in this cluster.
	Kinds = []schema.GroupVersionKind{kube.ServiceAccount, kube.RBAC(Role), kube.RBAC(RoleBinding), kube.RBAC(ClusterRoleBinding)}
	// LoginKinds are those of the objects that are made for logins.
	LoginKinds = []schema.GroupVersionKind{kube.Secret, kube.RBAC(Role), kube.RBAC(RoleBinding), kube.ConfigMap}
)

// Labelled is an object that is labelled as made for an account. Anyone may have labelled it.
type Labelled struct {
	record.Made
	// Source is the one that it is marked as.
	Source record.Source
	// Binds is a binding's role, without its namespace.
	Binds record.Ref
}

// LabelledOf reads an object of one of those kinds.
func LabelledOf(object *unstructured.Unstructured) Labelled {
	seen := Labelled{Made: record.Made{Ref: record.RefOf(object), UID: object.GetUID(), ResourceVersion: object.GetResourceVersion()}}
	seen.Source, _ = record.ParseMark(object)
	seen.Binds.Kind, _, _ = unstructured.NestedString(object.Object, "roleRef", "kind")
	seen.Binds.Name, _, _ = unstructured.NestedString(object.Object, "roleRef", "name")
	return seen
}

// Namer returns the objects of which a labelled one would be one, if Latchkey had made it for an account in this namespace.
type Namer func(seen Labelled, accountNamespace string) []Object

// Genuine reports whether an object is at a name that its source gives, as a copy is not.
func (n Namer) Genuine(seen Labelled, on platform.Platform) bool {
	// A forged mark may name what cannot be read.
	if namespace := seen.Source.Namespace; len(validation.IsDNS1123Subdomain(seen.Source.Name)) > 0 ||
		(namespace != "" && len(validation.IsDNS1123Label(namespace)) > 0) {
		return false
	}
	// An object can be older than the accounts' own namespace.
	objects := slices.Concat(n(seen, on.AccountNamespace), n(seen, on.Namespace))
	return slices.ContainsFunc(objects, func(object Object) bool { return object.Ref == seen.Ref })
}

// strays returns the objects that no ledger lists and no plan has, as are left when a ledger is lost or goes back in time.
func (l Local) strays(plans map[string]*Plan) (strays []Labelled) {
	for _, seen := range l.seen.Labelled {
		mark := seen.Source.String()
		wanted := plans[mark] != nil && plans[mark].Wants(seen.Ref)
		if !wanted && l.seen.Ledgers[mark].Find(seen.Ref).Kind == "" && l.names.Genuine(seen, l.platform) {
			strays = append(strays, seen)
		}
	}
	return strays
}

// removeStray asks the ledger again, which lists each object before it is made.
func (l Local) removeStray(ctx context.Context, seen Labelled, planned bool) error {
	live, exists, err := l.open(ctx, seen.Source)
	if err != nil || (exists && !planned) || live.Find(seen.Ref).Kind != "" {
		return err
	}
	return live.DeleteObject(ctx, l.API, seen.Ref)
}
