package main

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func text(t *testing.T, file string) string {
	t.Helper()
	content, err := os.ReadFile(file)
	require.NoError(t, err)
	return string(content)
}

func captures(pattern, text string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

func TestEveryReasonIsExplained(t *testing.T) {
	manual := text(t, "../runbook.md") + text(t, "../credentials.md")
	reasons := captures(`Reason = "(\w+)"`, text(t, "../../internal/report/reason/reasons.go"))
	require.NotEmpty(t, reasons)
	for _, reason := range reasons {
		require.True(t, strings.Contains(manual, "`"+reason+"`"), reason)
	}
}

func TestEveryAlertLinksToItsEntry(t *testing.T) {
	rules := text(t, "../../monitoring/alerts.yaml")
	alerts := captures(`alert: (\w+)`, rules)
	require.NotEmpty(t, alerts)
	for _, alert := range alerts {
		require.Contains(t, rules, "docs/runbook.md#"+strings.ToLower(alert)+"\n")
		require.Contains(t, text(t, "../runbook.md"), "### "+alert+"\n")
	}
}

func TestEveryLinkLeadsSomewhere(t *testing.T) {
	pages, err := filepath.Glob("../*.md")
	require.NoError(t, err)
	slug := strings.NewReplacer(" ", "-", "'", "", ",", "", "?", "")
	for _, page := range append(pages, "../../README.md") {
		for _, link := range captures(`\]\(([^):]+)\)`, text(t, page)) {
			file, anchor, _ := strings.Cut(link, "#")
			target := page
			if file != "" {
				target = filepath.Join(filepath.Dir(page), file)
			}
			anchors := []string{""}
			for _, heading := range captures(`(?m)^#+ (.*)$`, text(t, target)) {
				anchors = append(anchors, slug.Replace(strings.ToLower(heading)))
			}
			require.Contains(t, anchors, anchor, "%s links to %s", page, link)
		}
	}
}

// Deckhouse's linter asks for that.
func TestEveryCodeFenceNamesItsLanguage(t *testing.T) {
	pages, err := filepath.Glob("../*.md")
	require.NoError(t, err)
	for _, page := range pages {
		require.NotContains(t, captures("(?s)```(\\w*)\n.*?```", text(t, page)), "", page)
	}
}

func TestTheTreeInTheArchitectureHasEveryPackage(t *testing.T) {
	_, tree, _ := strings.Cut(text(t, "../architecture.md"), "\ninternal/\n")
	tree, _, _ = strings.Cut(tree, "```")
	var drawn, parents []string
	for line := range strings.Lines(tree) {
		name, depth := strings.Fields(line)[0], (len(line)-len(strings.TrimLeft(line, " ")))/2
		parents = append(parents[:depth-1], name)
		drawn = append(drawn, strings.Join(parents, ""))
	}
	var folders []string
	require.NoError(t, fs.WalkDir(os.DirFS("../../internal"), ".", func(path string, entry fs.DirEntry, err error) error {
		if entry.IsDir() && path != "." && !strings.Contains(path, "testdata") {
			folders = append(folders, path+"/")
		}
		return err
	}))
	require.ElementsMatch(t, folders, drawn)
}

// Flux takes back what kubectl writes under its own name. testing/e2e shows that with the consent that Latchkey prints.
func TestEveryEditInTheManualSurvivesFlux(t *testing.T) {
	pages, err := filepath.Glob("../*.md")
	require.NoError(t, err)
	var edits []string
	for _, page := range append(pages, "../../README.md") {
		edits = append(edits, captures(`(kubectl (?:-n \S+ )?(?:annotate|label|patch|edit) .*)`, text(t, page))...)
	}
	require.NotEmpty(t, edits)
	for _, edit := range edits {
		require.Contains(t, edit, "--field-manager=latchkey")
	}
}
