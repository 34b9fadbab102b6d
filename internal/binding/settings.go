package binding

import (
	sdk "github.com/deckhouse/module-sdk/pkg"
	corev1 "k8s.io/api/core/v1"

	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/settings"
)

// KeptSettings is a binding of every hook, which so runs as soon as the settings change.
var KeptSettings = Binding[settings.Kept]{
	Name: "kept-settings", Kind: kube.ConfigMap, Namespace: InModule, Named: settings.KeptName, Reads: Reads{".data"},
	Filter: Typed(func(config *corev1.ConfigMap) (settings.Kept, bool) { return settings.KeptIn(config), true }),
}

// SettingsIn reads the settings in a host's values.
func SettingsIn(values sdk.PatchableValuesCollector, rules settings.Rules) settings.Settings {
	return settings.Parse([]byte(values.Get(Module).Raw), rules)
}
