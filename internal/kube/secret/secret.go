// Package secret holds text that must not be printed. It imports nothing of Latchkey's.
package secret

import (
	"encoding/base64"
	"fmt"
	"io"
	"strings"
)

const redacted = "[redacted]"

// Value is a token or a code. It prints and marshals as [redacted].
type Value struct {
	// A pointer, because fmt reads unexported fields without calling their methods.
	text *string
}

// New wraps secret text.
func New(text string) Value { return Value{text: &text} }

// Reveal returns the text, for the Secret or the request that it is meant for.
func (v Value) Reveal() string {
	if v.text == nil {
		return ""
	}
	return *v.text
}

// Scrub removes the secret, plain or in base64, from someone else's message.
func (v Value) Scrub(message string) string {
	text := v.Reveal()
	if text == "" {
		return message
	}
	return strings.NewReplacer(text, redacted, base64.StdEncoding.EncodeToString([]byte(text)), redacted).Replace(message)
}

// In reports whether text holds the secret, plain or at any place within base64.
func (v Value) In(text string) bool {
	own := v.Reveal()
	for offset := range min(3, len(own)) {
		whole := own[offset:]
		if encoded := base64.StdEncoding.EncodeToString([]byte(whole[:len(whole)/3*3])); encoded != "" && strings.Contains(text, encoded) {
			return true
		}
	}
	return own != "" && strings.Contains(text, own)
}

// Format implements fmt.Formatter, for every verb.
func (Value) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, redacted) }

// MarshalText implements encoding.TextMarshaler, which JSON and slog use.
func (Value) MarshalText() ([]byte, error) { return []byte(redacted), nil }
