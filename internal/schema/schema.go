// Package schema applies the module's OpenAPI schemas as addon-operator does.
// It imports the embedded module and addon-operator's validation.
package schema

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/flant/addon-operator/pkg/utils"
	"github.com/flant/addon-operator/pkg/values/validation"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"

	"github.com/latchkey-dev/latchkey"
	"github.com/latchkey-dev/latchkey/internal/hook"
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
	validation.ApplyDefaults(section, schemas.Schemas[validation.ValuesSchema])
	return utils.Values{hook.Module: section}, nil
}

// Check refuses settings that addon-operator or the hooks would, and otherwise
// returns them as clean YAML.
func Check(settingsYAML []byte) ([]byte, error) {
	schemas, err := Load()
	if err != nil {
		return nil, err
	}
	section, err := decode(settingsYAML)
	if err != nil {
		return nil, err
	}
	clean, err := yaml.Marshal(section)
	if err != nil {
		return nil, err
	}
	validation.ApplyDefaults(section, schemas.Schemas[validation.ConfigValuesSchema])
	withDefaults, err := json.Marshal(section)
	if err != nil {
		return nil, err
	}
	// The hooks' check comes first, because its messages are the clearer.
	if err := settings.Parse(withDefaults).Check(); err != nil {
		return nil, err
	}
	return clean, schemas.ValidateConfigValues(hook.Module, utils.Values{hook.Module: section})
}

func decode(settingsYAML []byte) (map[string]any, error) {
	section := map[string]any{}
	documents := 0
	text := transform.NewReader(bytes.NewReader(settingsYAML), unicode.BOMOverride(transform.Nop))
	for reader := utilyaml.NewYAMLReader(bufio.NewReader(text)); ; {
		document, err := reader.Read()
		if errors.Is(err, io.EOF) {
			break
		}
		var found map[string]any
		if err == nil {
			err = yaml.UnmarshalStrict(document, &found)
		}
		if err != nil {
			return nil, fmt.Errorf("not a YAML mapping: %w", err)
		}
		if len(found) > 0 {
			section = found
			documents++
		}
	}
	if documents > 1 {
		return nil, errors.New("there is more than one YAML document: remove the --- between them")
	}
	dropEmpty(section)
	return section, nil
}

// dropEmpty removes keys with no value, as are left when all under one is commented out.
func dropEmpty(mapping map[string]any) {
	for key, value := range mapping {
		if value == nil {
			delete(mapping, key)
		} else if inner, ok := value.(map[string]any); ok {
			dropEmpty(inner)
		}
	}
}
