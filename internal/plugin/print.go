package plugin

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/spf13/cobra"
	humanize "k8s.io/apimachinery/pkg/util/duration"
	"k8s.io/cli-runtime/pkg/printers"
	"sigs.k8s.io/yaml"
)

// format is the value of -o.
type format string

var formats = []string{"json", "yaml", "wide"}

func (f *format) String() string { return string(*f) }
func (*format) Type() string     { return "format" }

func (f *format) Set(value string) error {
	if !slices.Contains(formats, value) {
		return errors.New("it must be json, yaml or wide")
	}
	*f = format(value)
	return nil
}

func (f *format) addTo(cmd *cobra.Command) {
	cmd.Flags().VarP(f, "output", "o", "json, yaml or wide")
	_ = cmd.RegisterFlagCompletionFunc("output", cobra.FixedCompletions(formats, cobra.ShellCompDirectiveNoFileComp))
}

// ignoreWide is the format of a command that has nothing more to show when asked for wide.
func (s *session) ignoreWide(f format) format {
	if f == "wide" {
		s.ignoring("--output=wide", "this command always shows all that it knows")
	}
	return f
}

// show prints a view as JSON or YAML, or else for people.
func show[View any](out io.Writer, f format, view View, forPeople func(*table)) error {
	switch f {
	case "json":
		encoder := json.NewEncoder(out)
		encoder.SetIndent("", "  ")
		return encoder.Encode(view)
	case "yaml":
		return writeYAML(out, view)
	default:
		t := &table{Writer: tabwriter.NewWriter(out, 0, 0, 3, ' ', 0), coloured: printers.IsTerminal(out) && os.Getenv("NO_COLOR") == ""}
		forPeople(t)
		return t.Flush()
	}
}

func writeYAML[View any](out io.Writer, view View) error {
	encoded, err := yaml.Marshal(view)
	if err == nil {
		_, err = out.Write(encoded)
	}
	return err
}

type table struct {
	*tabwriter.Writer
	coloured bool
}

// The colours all have the same length, so that a column of them stays aligned.
const (
	red    = "31"
	green  = "32"
	yellow = "33"
	plain  = "39"
)

// row prints cells, which may hold a tenant's text and so get no control characters.
func (t *table) row(colour string, cells ...string) {
	for i, cell := range cells {
		cells[i] = strings.Map(func(r rune) rune {
			if unicode.IsControl(r) {
				return ' '
			}
			return r
		}, cell)
	}
	line := strings.TrimRight(strings.Join(cells, "\t"), "\t")
	if t.coloured {
		line = "\x1b[" + colour + "m" + line + "\x1b[0m"
	}
	fmt.Fprintln(t, line)
}

// field prints a name and its values, one on each line.
func (t *table) field(name string, values ...string) {
	for _, value := range values {
		if value != "" {
			t.row(plain, name, value)
			name = ""
		}
	}
}

// until is the time from now to then, as kubectl prints ages.
func until(then, now time.Time) string {
	switch {
	case then.IsZero():
		return "-"
	case then.Before(now):
		return humanize.HumanDuration(now.Sub(then)) + " ago"
	default:
		return humanize.HumanDuration(then.Sub(now))
	}
}

func stamp(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339)
}
