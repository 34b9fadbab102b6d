package actions

import "strings"

// log is a job's.
type log struct {
	shown strings.Builder
	masks []string
}

func (l *log) line(text string) {
	for _, mask := range l.masks {
		text = strings.ReplaceAll(text, mask, "***")
	}
	l.shown.WriteString(text + "\n")
}

// header shows the script and its variables, so whatever an earlier step has exported and not masked is in the log.
func (l *log) header(script string, env variables) {
	script = strings.TrimSpace(script)
	first, _, _ := strings.Cut(script, "\n")
	l.line("##[group]Run " + first)
	l.line(script)
	if len(env) > 0 {
		l.line("env:\n  " + strings.Join(env.list(": "), "\n  "))
	}
	l.line("##[endgroup]")
}

var unescape = strings.NewReplacer("%0D", "\r", "%0A", "\n", "%25", "%")

// output takes a command only at the start of a line, and a mask hides nothing that came before it.
func (l *log) output(text string) {
	for line := range strings.Lines(text) {
		line = strings.TrimRight(line, "\r\n")
		value, isMask := strings.CutPrefix(strings.TrimSpace(line), "::add-mask::")
		switch {
		case !isMask:
			l.line(line)
		case value == "":
			l.line("##[warning]An empty value cannot be masked.")
		default:
			l.masks = append(l.masks, unescape.Replace(value))
		}
	}
}
