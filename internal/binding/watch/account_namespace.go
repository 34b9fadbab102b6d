package watch

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/latchkey-dev/latchkey/internal/binding"
	"github.com/latchkey-dev/latchkey/internal/engine/account"
	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/kube/platform"
	"github.com/latchkey-dev/latchkey/internal/report/reason"
)

// AccountNamespaceBindings are what the functions in this file read, beside the accounts' Guard.
var AccountNamespaceBindings = []binding.Watch{accountNamespace, rememberedUID}

var (
	accountNamespace = binding.Binding[account.NamespaceMeta]{
		Name: "account-namespace", Kind: kube.Namespace, Named: platform.Deckhouse.AccountNamespace, If: account.Guarded.If,
		Filter: binding.Typed(account.NamespaceMetaOf),
	}
	rememberedUID = binding.Binding[types.UID]{
		Name: "account-namespace-uid", Kind: kube.ConfigMap, Namespace: binding.InModule, Named: accountNamespace.Named, If: account.Guarded.If,
		Reads: binding.Reads{".data"}, Filter: binding.Typed(func(c *corev1.ConfigMap) (types.UID, bool) { return types.UID(c.Data[account.KeyUID]), true }),
	}
)

// EnsureAccountNamespace makes the accounts' own namespace, once its policy has been in force for a second.
func EnsureAccountNamespace(ctx context.Context, in *binding.Input, now time.Time) error {
	if uid := accountNamespace.One(in).UID; !in.AccountsApart() || (uid != "" && uid == rememberedUID.One(in)) {
		return nil
	}
	guard := Guard(account.Guarded)
	// Creation times have only seconds, and this one must be the later.
	if guard.Hold(in, now.Add(-time.Second)) != nil {
		return binding.ErrWaiting
	}
	return account.EnsureNamespace(ctx, in.API, in.Platform, guard.Enforcement().One(in).Since)
}

// AccountSafety says whether the accounts' namespace may hold accounts.
func AccountSafety(in *binding.Input, now time.Time) account.Safety {
	if !in.AccountsApart() {
		return account.Safety{}
	}
	guard, seen := Guard(account.Guarded), accountNamespace.One(in)
	switch awaited := guard.Hold(in, now); {
	case awaited != nil:
		return account.Safety{Hold: awaited}
	case seen.UID == "":
		return account.Safety{Hold: reason.Pending.Because("waiting for Namespace %s, which Latchkey makes for its accounts", in.AccountNamespace)}
	case !seen.Trusted(rememberedUID.One(in), guard.Enforcement().One(in).Since):
		return account.Safety{Stop: reason.NamespaceConflict.Because("Namespace %s is older than the policy that guards it, so others may have "+
			"rights to the accounts in it: delete it, and Latchkey makes its own", in.AccountNamespace)}
	default:
		return account.Safety{}
	}
}
