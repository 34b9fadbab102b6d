package schema

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"

	"github.com/latchkey-dev/latchkey/internal/settings"
)

// Mapping is settings as a user wrote them, with no defaults.
type Mapping = map[string]any

// ErrEmpty is a file with nothing in it, which is more often a slip than a wish for every default.
var ErrEmpty = errors.New("it has no settings: write {} if that is what you mean")

// Read takes YAML as people save it. A key with no value is kept, as nil.
func Read(settingsYAML []byte) (Mapping, error) {
	var section Mapping
	text := transform.NewReader(bytes.NewReader(settingsYAML), unicode.BOMOverride(transform.Nop))
	for reader := utilyaml.NewYAMLReader(bufio.NewReader(text)); ; {
		document, err := reader.Read()
		if errors.Is(err, io.EOF) {
			break
		}
		var found Mapping
		if err == nil {
			err = yaml.UnmarshalStrict(document, &found)
		}
		switch {
		case err != nil:
			return nil, fmt.Errorf("not a YAML mapping: %w", err)
		case len(found) > 0 && len(section) > 0:
			return nil, errors.New("there is more than one YAML document: remove the --- between them")
		case len(section) == 0 && found != nil:
			section = found
		}
	}
	if section == nil {
		return Mapping{}, ErrEmpty
	}
	return section, nil
}

// Clean returns a file's settings as plain YAML, if they are valid.
func Clean(settingsYAML []byte, rules settings.Rules) ([]byte, error) {
	section, err := Read(settingsYAML)
	if err != nil {
		return nil, err
	}
	if problem := Check(settingsYAML, rules).Mistake; problem != nil {
		return nil, problem
	}
	DropEmpty(section)
	return yaml.Marshal(section)
}

// decode takes no settings for the defaults.
func decode(settingsYAML []byte) (Mapping, error) {
	section, err := Read(settingsYAML)
	if err != nil && !errors.Is(err, ErrEmpty) {
		return nil, err
	}
	DropEmpty(section)
	return section, nil
}

// DropEmpty removes keys with no value, as are left when all under one is commented out.
func DropEmpty(mapping Mapping) {
	for key, value := range mapping {
		if value == nil {
			delete(mapping, key)
		} else if inner, ok := value.(Mapping); ok {
			DropEmpty(inner)
		}
	}
}
