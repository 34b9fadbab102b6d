// Package manual reads the code blocks of the docs, so that tests can run them as they are written.
package manual

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/latchkey-dev/latchkey/testing/tools"
)

// Block is one piece of sh or yaml.
type Block struct{ Language, Code string }

var fenced = regexp.MustCompile("(?s)```(sh|yaml)\n(.*?)```")

// Blocks are those of a file in the repository: under a second-level heading, or with no heading all.
func Blocks(t *testing.T, file, heading string) (blocks []Block) {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(tools.Root(), file))
	require.NoError(t, err)
	text := string(content)
	if heading != "" {
		_, text, _ = strings.Cut(text, "\n## "+heading+"\n")
		text, _, _ = strings.Cut(text, "\n## ")
		require.Regexp(t, fenced, text, "%s has no code under %s", file, heading)
	}
	for _, match := range fenced.FindAllStringSubmatch(text, -1) {
		blocks = append(blocks, Block{match[1], match[2]})
	}
	return blocks
}
