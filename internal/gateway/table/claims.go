package table

import (
	"maps"
	"slices"
	"strings"
)

// Claims is what a login asks of a proof: for the name of each claim, the patterns of which it must match one.
// A pattern is the whole value, or a prefix with a * after it.
type Claims map[string][]string

// Mismatch returns the first claim that a proof lacks, or has another value for. It is empty if there is none.
func (c Claims) Mismatch(claimed map[string]string) string {
	for _, name := range slices.Sorted(maps.Keys(c)) {
		value, found := claimed[name]
		if !found || !slices.ContainsFunc(c[name], func(pattern string) bool { return matches(pattern, value) }) {
			return name
		}
	}
	return ""
}

func matches(pattern, value string) bool {
	if prefix, open := strings.CutSuffix(pattern, "*"); open {
		return strings.HasPrefix(value, prefix)
	}
	return pattern == value
}

// exact reports whether they ask for a claim, and only for whole values of it.
func (c Claims) exact(name string) bool {
	return len(c[name]) > 0 && !slices.ContainsFunc(c[name], func(pattern string) bool { return strings.HasSuffix(pattern, "*") })
}

// Covers reports whether they admit every proof that the others do.
func (c Claims) Covers(others Claims) bool {
	for name, patterns := range c {
		uncovered := func(other string) bool {
			return !slices.ContainsFunc(patterns, func(pattern string) bool { return covers(pattern, other) })
		}
		if len(others[name]) == 0 || slices.ContainsFunc(others[name], uncovered) {
			return false
		}
	}
	return true
}

func covers(pattern, other string) bool {
	start, open := strings.CutSuffix(other, "*")
	return matches(pattern, start) && (!open || strings.HasSuffix(pattern, "*"))
}
