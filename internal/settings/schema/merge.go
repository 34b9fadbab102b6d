package schema

import (
	"fmt"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"
)

// readers is the one mapping whose keys are names, which may have dots.
const readers = "nodeTokens.readers."

// Assignment reads KEY=VALUE as a change, where KEY is a path and VALUE is YAML.
func Assignment(text string) (Mapping, error) {
	key, given, found := strings.Cut(text, "=")
	key = strings.TrimSpace(key)
	path := strings.Split(key, ".")
	if group, isReader := strings.CutPrefix(key, readers); isReader {
		path = append(path[:2], group)
	}
	if !found || slices.Contains(path, "") {
		return nil, fmt.Errorf("%.64q is not KEY=VALUE, such as nodeTokens.ttl=8h", text)
	}
	var value any
	switch err := yaml.UnmarshalStrict([]byte(given), &value); {
	case strings.Contains(given, "-----BEGIN"), path[len(path)-1] == "jwks" && strings.Contains(given, "{"):
		// YAML would fold the lines of a certificate, and take a key set for a mapping.
		value = given
	case strings.TrimSpace(given) == "":
		// That is what a shell makes of a variable which is not set.
		return nil, fmt.Errorf("%s has no value: write null for its default", key)
	case err != nil:
		return nil, fmt.Errorf("the value of %s is not YAML: %w", key, err)
	}
	for _, name := range slices.Backward(path) {
		value = Mapping{name: value}
	}
	return value.(Mapping), nil
}

// Merge applies a change as a JSON merge patch would, but leaves its nulls for DropEmpty.
func Merge(section, change Mapping) {
	for key, value := range change {
		inner, isMapping := value.(Mapping)
		if existing, both := section[key].(Mapping); both && isMapping {
			Merge(existing, inner)
		} else {
			section[key] = value
		}
	}
}
