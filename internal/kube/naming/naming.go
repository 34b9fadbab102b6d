// Package naming derives names and digests that are the same on every run, and quotes names for commands.
// It imports nothing of Latchkey's.
package naming

import (
	"crypto/sha256"
	"encoding/hex"
	"regexp"
	"strconv"
	"strings"
)

const (
	maxObjectName = 253
	maxLabelValue = 63
	hashLength    = 16
)

// Digest identifies a list of strings. Lengths are hashed too, so that no two
// lists share a digest by moving a boundary.
func Digest(parts ...string) string {
	text := make([]byte, 0, 256)
	for _, part := range parts {
		text = append(append(strconv.AppendInt(text, int64(len(part)), 10), ':'), part...)
	}
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:16])
}

// Object returns name, cut and given a hash if an object cannot have it whole.
func Object(name string) string { return Fit(name, maxObjectName) }

// Label returns value, cut and given a hash if a label cannot hold it whole.
func Label(value string) string { return Fit(value, maxLabelValue) }

// Fit returns name if it is within limit, else its start and a hash of the whole.
func Fit(name string, limit int) string {
	if len(name) <= limit {
		return name
	}
	return withHash(name, limit, name)
}

// Unique returns a short, readable object name that differs whenever key does.
func Unique(readable string, key ...string) string {
	return withHash(readable, maxLabelValue, key...)
}

func withHash(readable string, limit int, key ...string) string {
	readable = readable[:min(len(readable), limit-hashLength-1)]
	return strings.TrimRight(readable, "-.") + "-" + Digest(key...)[:hashLength]
}

var plainWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// ShellWord is text as one word of a shell command, quoted if it needs to be.
func ShellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
