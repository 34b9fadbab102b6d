// Package duration reads and prints the durations that users type: Go's, plus
// days and weeks. It imports nothing of Latchkey's.
package duration

import (
	"fmt"
	"math"
	"math/big"
	"regexp"
	"strings"
	"time"
	"unicode/utf8"
)

// Day is 24 hours, whatever the calendar does.
const Day = 24 * time.Hour

const (
	unit    = `(ns|us|µs|ms|s|m|h|d|w)`
	anyTerm = `([0-9]+(\.[0-9]*)?|\.[0-9]+)` + unit + `\s*`
	nonZero = `(0*[1-9][0-9]*(\.[0-9]*)?|0*\.0*[1-9][0-9]*)` + unit + `\s*`

	// Pattern matches exactly what Parse accepts. The schemas use it too.
	Pattern = `^\s*(` + anyTerm + `)*` + nonZero + `(` + anyTerm + `)*$`
	// MaxLength is the longest text that Parse and the schemas accept.
	MaxLength = 64
)

var (
	whole = regexp.MustCompile(Pattern)
	term  = regexp.MustCompile(`([0-9.]+)` + unit)
	units = map[string]time.Duration{
		"ns": time.Nanosecond, "us": time.Microsecond, "µs": time.Microsecond, "ms": time.Millisecond,
		"s": time.Second, "m": time.Minute, "h": time.Hour, "d": Day, "w": 7 * Day,
	}
)

// Parse reads a positive duration such as 90m, 1.5h, 7d or 1d12h. What is too
// large or too small for a time.Duration becomes the nearest positive one.
func Parse(text string) (time.Duration, error) {
	if len(text) > utf8.UTFMax*MaxLength || utf8.RuneCountInString(text) > MaxLength || !whole.MatchString(text) {
		return 0, fmt.Errorf("%.64q is not a positive duration: write one such as 90m, 1.5h, 7d or 1d12h", text)
	}
	sum := new(big.Rat)
	for _, match := range term.FindAllStringSubmatch(text, -1) {
		count, _ := new(big.Rat).SetString(match[1])
		sum.Add(sum, count.Mul(count, big.NewRat(int64(units[match[2]]), 1)))
	}
	nanos := new(big.Int).Quo(sum.Num(), sum.Denom())
	if !nanos.IsInt64() {
		return math.MaxInt64, nil
	}
	return max(time.Duration(nanos.Int64()), 1), nil
}

// Format prints a duration as a user would type it: 4h, not 4h0m0s.
func Format(d time.Duration) string {
	if d < time.Second {
		return d.String()
	}
	var out strings.Builder
	for _, name := range []string{"d", "h", "m", "s"} {
		if count := d / units[name]; count > 0 {
			fmt.Fprintf(&out, "%d%s", count, name)
			d -= count * units[name]
		}
	}
	return out.String()
}
