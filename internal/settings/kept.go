package settings

import (
	"encoding/json"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/latchkey-dev/latchkey/internal/kube/platform"
)

// Module is the module's name, and the key of its settings and its values.
const Module = "latchkey"

// KeptName is the ConfigMap in the module's namespace that has what is Kept.
const KeptName = "latchkey-settings"

// Kept is what outlives a mistake in the settings, and a restart.
type Kept struct {
	// Good is the last valid settings, as JSON with the defaults. It is empty if there never were any.
	Good string
	// Mistake is why the settings that are given now are not in force.
	Mistake string
	// Off is true if the module was last disabled.
	Off bool
}

// KeptIn reads the ConfigMap, which may be nil.
func KeptIn(config *corev1.ConfigMap) Kept {
	if config == nil {
		return Kept{}
	}
	return Kept{Good: config.Data["settings"], Mistake: config.Data["mistake"], Off: config.Data["off"] == "true"}
}

// Data is the ConfigMap's.
func (k Kept) Data() map[string]string {
	return map[string]string{"settings": k.Good, "mistake": k.Mistake, "off": strconv.FormatBool(k.Off)}
}

// After is what to keep once these settings have been given.
func (k Kept) After(given Settings) Kept {
	if given.Mistake != nil {
		return Kept{Good: k.Good, Mistake: given.Mistake.Message, Off: given.Off}
	}
	// They were read from JSON, and so encode.
	good, _ := json.Marshal(given)
	return Kept{Good: string(good), Off: given.Off}
}

// Location is the object in which users give the settings.
func Location(on platform.Platform) corev1.ObjectReference {
	if on == platform.Deckhouse {
		return corev1.ObjectReference{APIVersion: "deckhouse.io/v1alpha1", Kind: "ModuleConfig", Name: Module}
	}
	return corev1.ObjectReference{APIVersion: "v1", Kind: "ConfigMap", Namespace: on.Namespace, Name: "addon-operator"}
}
