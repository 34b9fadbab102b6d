package plugin

import (
	"bufio"
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// openTerminal returns a pseudo-terminal, and what appears on its screen.
func openTerminal(t *testing.T) (*os.File, *bufio.Reader) {
	screen, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	require.NoError(t, err)
	t.Cleanup(func() { screen.Close() })
	require.NoError(t, unix.IoctlSetPointerInt(int(screen.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(int(screen.Fd()), unix.TIOCGPTN)
	require.NoError(t, err)
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	require.NoError(t, err)
	t.Cleanup(func() { terminal.Close() })
	return terminal, bufio.NewReader(screen)
}

func TestATerminalGetsColourUnlessNoColorIsSet(t *testing.T) {
	terminal, screen := openTerminal(t)
	for noColor, want := range map[string]string{"": "\x1b[31ma [2Jb\x1b[0m\r\n", "1": "a [2Jb\r\n"} {
		t.Setenv("NO_COLOR", noColor)
		require.NoError(t, show(terminal, "", "", func(table *table) { table.row(red, "a\x1b[2Jb") }))
		line, err := screen.ReadString('\n')
		require.NoError(t, err)
		require.Equal(t, want, line)
	}
}
