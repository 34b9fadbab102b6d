// Package schema applies the module's OpenAPI schemas as addon-operator does.
// It imports the embedded module and addon-operator's validation.
package schema

import (
	"cmp"
	"encoding/json"
	"errors"
	"reflect"

	"github.com/flant/addon-operator/pkg/utils"
	"github.com/flant/addon-operator/pkg/values/validation"
	"sigs.k8s.io/yaml"

	"github.com/latchkey-dev/latchkey"
	"github.com/latchkey-dev/latchkey/internal/settings"
)

// Load returns the schemas for the settings and for the values.
func Load() (*validation.SchemaStorage, error) {
	config, configErr := latchkey.Files.ReadFile("openapi/config-values.yaml")
	values, valuesErr := latchkey.Files.ReadFile("openapi/values.yaml")
	if err := errors.Join(configErr, valuesErr); err != nil {
		return nil, err
	}
	return validation.NewSchemaStorage(config, values)
}

// Values turns settings in YAML into the values that hooks and templates get:
// under the module's key, with the defaults. It checks nothing but the syntax.
func Values(settingsYAML []byte) (utils.Values, error) {
	schemas, err := Load()
	if err != nil {
		return nil, err
	}
	section, err := decode(settingsYAML)
	if err != nil {
		return nil, err
	}
	validation.ApplyDefaults(section, schemas.Schemas[validation.ConfigValuesSchema])
	validation.ApplyDefaults(section, schemas.Schemas[validation.ValuesSchema])
	return utils.Values{settings.Module: section}, nil
}

// Check reads settings as a user wrote them. They have a Mistake if addon-operator or the hooks would refuse them.
func Check(settingsYAML []byte, rules settings.Rules) settings.Settings {
	schemas, loadErr := Load()
	section, err := decode(settingsYAML)
	if err := cmp.Or(loadErr, err); err != nil {
		return settings.Invalid(err)
	}
	validation.ApplyDefaults(section, schemas.Schemas[validation.ConfigValuesSchema])
	withDefaults, err := json.Marshal(section)
	if err != nil {
		return settings.Invalid(err)
	}
	// The hooks' check comes first, because its messages are the clearer.
	parsed := settings.Parse(withDefaults, rules)
	if err := schemas.ValidateConfigValues(settings.Module, utils.Values{settings.Module: section}); err != nil && parsed.Problem == nil {
		return settings.Invalid(err)
	}
	return parsed
}

// Written returns kept settings as a user would have written them, without what is a default anyway.
func Written(kept settings.Kept) ([]byte, error) {
	section, err := decode([]byte(kept.Good))
	defaults, defaultsErr := Values(nil)
	if err := cmp.Or(err, defaultsErr); err != nil {
		return nil, err
	}
	subtract(section, defaults[settings.Module].(Mapping))
	return yaml.Marshal(section)
}

func subtract(section, defaults Mapping) {
	for key, value := range section {
		inner, isMapping := value.(Mapping)
		if innerDefaults, both := defaults[key].(Mapping); both && isMapping {
			subtract(inner, innerDefaults)
		}
		if (isMapping && len(inner) == 0) || reflect.DeepEqual(value, defaults[key]) {
			delete(section, key)
		}
	}
}
