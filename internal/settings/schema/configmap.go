package schema

import (
	"fmt"
	"maps"
	"slices"

	"github.com/latchkey-dev/latchkey/internal/kube/annotation"
	"github.com/latchkey-dev/latchkey/internal/settings"
)

// KeyEnabled is the key, beside the settings in the standalone host's ConfigMap, that disables the module.
const KeyEnabled = settings.Module + "Enabled"

// CheckConfigMap is Check for that ConfigMap's data. Where a mistake may hide KeyEnabled, the module stays as it was.
func CheckConfigMap(data map[string]string, wasOff bool, rules settings.Rules) settings.Settings {
	given, unset := Check([]byte(data[settings.Module]), rules), true
	for _, key := range slices.Sorted(maps.Keys(data)) {
		// Settings under a misspelt key would otherwise read as a wish for every default.
		if key != settings.Module && key != KeyEnabled {
			given, unset = settings.Invalid(fmt.Errorf("the key %q is neither %s nor %s: remove it", key, settings.Module, KeyEnabled)), !wasOff
		}
	}
	enabled, unreadable := annotation.Flag(data, KeyEnabled, unset)
	if unreadable != nil {
		given, enabled = settings.Invalid(fmt.Errorf(`the key %s is %.64q: set it to "true" or "false"`, KeyEnabled, data[KeyEnabled])), !wasOff
	}
	given.Off = !enabled
	return given
}
