// Package annotation reads annotations as people type them. It imports only reason.
package annotation

import (
	"strings"
	"unicode"

	"github.com/latchkey-dev/latchkey/internal/report/reason"
)

// Flag reads a true-or-false annotation. It returns unset if there is none or it is neither.
func Flag(annotations map[string]string, key string, unset bool) (bool, *reason.Problem) {
	switch value := annotations[key]; strings.ToLower(strings.TrimSpace(value)) {
	case "":
		return unset, nil
	case "true", "yes", "on", "1":
		return true, nil
	case "false", "no", "off", "0":
		return false, nil
	default:
		return unset, reason.InvalidAnnotation.Because(`annotation %s is %.64q: set it to "true" or "false"`, key, value)
	}
}

// List splits a value at commas and white space.
func List(text string) []string { return strings.FieldsFunc(text, Separates) }

// Separates reports whether a character stands between the items of a list.
func Separates(r rune) bool { return r == ',' || unicode.IsSpace(r) }
