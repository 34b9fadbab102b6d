package hook

import (
	"context"
	"fmt"
	"time"

	sdk "github.com/deckhouse/module-sdk/pkg"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/engine/account"
	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/kube/platform"
	"github.com/latchkey-dev/latchkey/internal/settings"
	"github.com/latchkey-dev/latchkey/internal/settings/schema"
)

// KeptSettings is a binding of every hook, which so runs as soon as the settings change.
var KeptSettings = Binding[settings.Kept]{
	Name: "kept-settings", Kind: kube.ConfigMap, Namespace: InModule, Named: settings.KeptName, Reads: Reads{".data"},
	Filter: Typed(func(config *corev1.ConfigMap) (settings.Kept, bool) { return settings.KeptIn(config), true }),
}

// SettingsIn reads the settings in a host's values.
func SettingsIn(values sdk.PatchableValuesCollector, on platform.Platform) settings.Settings {
	return settings.Parse([]byte(values.Get(Module).Raw), on)
}

// settleSettings finds the settings in force. Whichever hook first sees valid ones keeps
// them before it acts, so that a mistake which follows at once cannot bring older ones back.
func (in *Input) settleSettings(ctx context.Context) error {
	in.Settings = in.Given
	if kept := KeptSettings.One(in); in.Given.Mistake == nil && kept == kept.After(in.Given) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	stored, err := kube.Find[corev1.ConfigMap](ctx, in.API, in.Namespace, settings.KeptName)
	if err != nil && in.Given.Mistake != nil {
		return fmt.Errorf("read the last good settings: %w", err)
	}
	kept := settings.KeptIn(stored)
	in.Settings = schema.InForce(in.Given, kept, in.Platform)
	if next := kept.After(in.Given); err == nil && next != kept {
		err = in.keep(ctx, stored, next)
	}
	// In Deckhouse the namespace comes only with the first Helm run.
	if client.IgnoreNotFound(err) != nil && !kube.Stale(err) {
		in.Log.Warn("could not keep the settings, and will try again", "error", err)
	}
	return nil
}

func (in *Input) keep(ctx context.Context, stored *corev1.ConfigMap, next settings.Kept) error {
	if stored != nil {
		stored.Data = next.Data()
		return in.API.Update(ctx, stored)
	}
	return in.API.Create(ctx, &corev1.ConfigMap{Data: next.Data(), ObjectMeta: metav1.ObjectMeta{
		Namespace: in.Namespace, Name: settings.KeptName, Labels: map[string]string{v1alpha1.LabelManagedBy: v1alpha1.ManagedBy},
	}})
}

// SettingsSafety adds no account and no binding while no settings are in force, which might have had the capability off.
func (in *Input) SettingsSafety() account.Safety { return account.Safety{Hold: in.Settings.Problem} }
