package login

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/gateway/table"
)

// MaxSize is the most bytes of JSON that the claims of an access's logins may have together. The gateway keeps them all in memory.
const MaxSize = 4 << 10

func size(logins []v1alpha1.Login) (total int) {
	for _, login := range logins {
		for name, value := range login.Claims {
			total += len(name) + len(value.Raw)
		}
	}
	return total
}

// claimsOf reads what a login asks for. The error starts with the name of a field.
func claimsOf(login v1alpha1.Login) (table.Claims, error) {
	claims := table.Claims{}
	for _, given := range slices.Sorted(maps.Keys(login.Claims)) {
		name := table.ClaimName(given)
		patterns, err := patternsOf(login.Claims[given].Raw)
		if err == nil && (name == "" || claims[name] != nil) {
			err = errors.New("give each claim once, and by its name")
		}
		if err != nil {
			return nil, fmt.Errorf("claims[%.100s]: %w", given, err)
		}
		claims[name] = patterns
	}
	return claims, nil
}

func patternsOf(value json.RawMessage) (patterns []string, err error) {
	var items []json.RawMessage
	if !bytes.HasPrefix(value, []byte("[")) {
		items = append(items, value)
	} else if json.Unmarshal(value, &items) != nil || len(items) == 0 {
		return nil, errors.New("an empty list matches nothing: add a value")
	}
	for _, item := range items {
		pattern, err := patternOf(item)
		if err != nil {
			return nil, err
		}
		patterns = append(patterns, pattern)
	}
	slices.Sort(patterns)
	return slices.Compact(patterns), nil
}

func patternOf(value json.RawMessage) (string, error) {
	text := string(value)
	// YAML makes a number of 4711, and a boolean of true, unless they are in quotes.
	if _, err := strconv.ParseInt(text, 10, 64); err == nil || text == "true" || text == "false" {
		return text, nil
	}
	switch err := json.Unmarshal(value, &text); {
	case bytes.HasPrefix(value, []byte("{")):
		return "", errors.New("name a nested claim by its path, such as kubernetes.io/namespace")
	case err != nil && len(value) > 0:
		return "", errors.New("put the value in quotes")
	}
	switch text = strings.TrimSpace(text); {
	case text == "" || string(value) == "null":
		return "", errors.New("give a value")
	case strings.Contains(strings.TrimSuffix(text, "*"), "*"):
		return "", errors.New("a * can only be at the end: give a prefix, or list the values")
	default:
		return text, nil
	}
}

// Describe puts each login in words.
func Describe(logins []v1alpha1.Login) (lines []string) {
	for _, login := range logins {
		var claims []string
		for _, name := range slices.Sorted(maps.Keys(login.Claims)) {
			claims = append(claims, fmt.Sprintf("%q: %s", name, login.Claims[name].Raw))
		}
		lines = append(lines, fmt.Sprintf("issuer %q, with %s", login.Issuer, strings.Join(claims, ", ")))
	}
	return lines
}
